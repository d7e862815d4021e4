"""Regression suites for skills, in the form of promptfoo's tests."""
