"""Readers for whole structured reports: JUnit XML, SARIF and the JSON of single tools."""

MAX_REPORT_BYTES = 8 * 1024 * 1024
