"""The studio's JSON API, one module for each area."""
