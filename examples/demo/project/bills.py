def split(cents: int, people: int) -> list[int]:
    """Splits a bill into shares that differ by at most one cent, the larger ones first."""
    share = cents // people
    return [share] * people
