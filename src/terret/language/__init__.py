"""The `.harness` language, version 0.3."""
