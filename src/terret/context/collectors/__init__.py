"""The collectors, which each turn a `Gathering` into a `Section`. `compiler` loads one only when it is used."""
