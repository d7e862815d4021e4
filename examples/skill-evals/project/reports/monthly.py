"""Monthly statements. Amounts are in cents."""


def statement(totals: list[int]) -> str:
    return f"{len(totals)} orders, {sum(totals)} cents"
