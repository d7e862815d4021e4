"""Readers for whole structured reports: JUnit XML, SARIF and the JSON of single tools."""
