"""A cart lives only as long as its session."""


def total(prices: list[int]) -> int:
    return sum(prices)
