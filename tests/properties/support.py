import os

from hypothesis import HealthCheck, settings


def seeded(examples):
    """The same examples on every run, with no limit on time. TERRET_TEST_EXAMPLES asks for another number."""
    return settings(
        max_examples=int(os.environ.get("TERRET_TEST_EXAMPLES", examples)),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
