from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from terret.control.cron import Cron, check_schedule
from terret.controller.firing import Progress, decide, next_firing

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
HOURLY = Cron("0 * * * *", "UTC")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def ticks(start, end, step=10 * MINUTE):
    return [start + n * step for n in range(int((end - start) / step) + 1)]


def fired(cron, clock, catch_up=True):
    """What fires if the schedule is made at the clock's first reading, and looked at on each."""
    progress, firings = Progress(clock[0]), []
    for now in clock:
        decision = decide(cron, progress, now, busy=False, catch_up=catch_up)
        progress = decision.progress
        firings += filter(None, [decision.fire])
    return firings


@pytest.mark.parametrize(
    ("zone", "expression", "middle_day", "expected"),
    [
        ("America/New_York", "30 2 * * *", "2026-03-08", ["02:30-05:00", "03:00-04:00", "02:30-04:00"]),
        ("America/New_York", "30 1 * * *", "2026-11-01", ["01:30-04:00", "01:30-04:00", "01:30-05:00"]),
        ("Europe/Berlin", "*/60 2 * * *", "2026-03-29", ["02:00+01:00", "03:00+02:00", "02:00+02:00"]),
        ("Europe/Berlin", "*/60 2 * * *", "2026-10-25", ["02:00+02:00", "02:00+02:00", "02:00+01:00"]),
        ("America/Santiago", "0 0 * * *", "2026-09-06", ["00:00-04:00", "01:00-03:00", "00:00-03:00"]),
        ("Australia/Lord_Howe", "15 2 * * *", "2026-10-04", ["02:15+10:30", "02:30+11:00", "02:15+11:00"]),
        ("Australia/Lord_Howe", "45 1 * * *", "2026-04-05", ["01:45+11:00", "01:45+11:00", "01:45+10:30"]),
        ("Asia/Kathmandu", "0 9 * * *", "2026-03-08", ["09:00+05:45"] * 3),
    ],
)
def test_a_daily_time_fires_once_a_day_across_a_gap_or_a_fold(zone, expression, middle_day, expected):
    start = (datetime.fromisoformat(middle_day) - DAY - HOUR).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    firings = fired(Cron(expression, zone), ticks(start, start + 2 * DAY + 15 * HOUR))
    assert [one.astimezone(ZoneInfo(zone)).isoformat(timespec="minutes")[11:] for one in firings] == expected


@pytest.mark.parametrize("day", ["2026-03-08", "2026-11-01"])
def test_a_schedule_for_every_hour_keeps_its_pace_across_a_gap_or_a_fold(day):
    start = utc(day) + 3 * HOUR
    firings = fired(Cron("10,40 * * * *", "America/New_York"), ticks(start, start + 6 * HOUR))
    assert firings == ticks(start + 10 * MINUTE, start + 6 * HOUR, 30 * MINUTE)


def test_a_schedule_made_in_the_second_half_of_a_fold_does_not_fire_for_the_first():
    assert Cron("30 1 * * *", "America/New_York").next_after(utc("2026-11-01T06:10")) == utc("2026-11-02T06:30")


def test_a_clock_that_is_set_back_repeats_nothing():
    start = utc("2026-05-01T00:05")
    clock = ticks(start, start + 5 * HOUR) + ticks(start + HOUR, start + 7 * HOUR)
    assert fired(HOURLY, clock) == ticks(utc("2026-05-01T01:00"), utc("2026-05-01T07:00"), HOUR)


@pytest.mark.parametrize("error", [3 * HOUR, 4000 * DAY])
def test_a_clock_that_jumps_ahead_and_is_corrected_skips_and_repeats_nothing(error):
    start = utc("2026-05-01T00:05")
    clock = [*ticks(start, start + HOUR), start + HOUR + error, *ticks(start + HOUR, start + 6 * HOUR)]
    expected = {*ticks(utc("2026-05-01T01:00"), utc("2026-05-01T06:00"), HOUR), utc("2026-05-01T01:00") + error}
    assert sorted(fired(HOURLY, clock)) == sorted(expected)


@pytest.mark.parametrize(
    ("expression", "last"),
    [("* * * * *", "2031-07-09T12:34"), ("* * * 1 *", "2031-01-31T23:59"), ("0 0 29 2 *", "2028-02-29T00:00")],
)
def test_years_of_missed_firings_become_the_last_one(expression, last):
    now = utc("2031-07-09T12:34:56")
    assert fired(Cron(expression, "UTC"), [utc("2026-01-01T00:00"), now, now]) == [utc(last)]


def test_skip_drops_a_missed_firing_but_not_a_slightly_late_one():
    clock = [utc("2026-05-01T00:05"), utc("2026-05-01T03:30"), utc("2026-05-01T04:04")]
    assert fired(HOURLY, clock, catch_up=False) == [utc("2026-05-01T04:00")]


def test_a_firing_waits_for_the_earlier_run():
    waiting = decide(HOURLY, Progress(utc("2026-05-01T00:00")), utc("2026-05-01T01:00"), busy=True, catch_up=True)
    assert (waiting.fire, next_firing(HOURLY, waiting.progress)) == (None, utc("2026-05-01T01:00"))
    after = decide(HOURLY, waiting.progress, utc("2026-05-01T02:30"), busy=False, catch_up=True)
    assert (after.fire, next_firing(HOURLY, after.progress)) == (utc("2026-05-01T02:00"), utc("2026-05-01T03:00"))


def test_what_a_schedule_remembers_is_bounded():
    progress = Progress(now := utc("2026-05-01T00:00"))
    for _ in range(30):
        progress = decide(HOURLY, progress, now := now + DAY, busy=False, catch_up=True).progress
    assert 1 < len(progress.handled) < 10


@pytest.mark.parametrize(
    ("expression", "zone", "problem"),
    [
        ("* * * * * *", "UTC", "five fields"),
        ("61 * * * *", "UTC", "bad minute"),
        ("0 0 31 2 *", "UTC", "day"),
        ("0 0 */31 2 1#2", "UTC", "no day"),
        ("* * * * *", "Mars/Olympus", "time zone"),
        ("* * * * *", "../UTC", "time zone"),
        ("* * * * *", "Europe", "time zone"),
    ],
)
def test_bad_timing_is_named(expression, zone, problem):
    with pytest.raises(ValueError, match=problem):
        check_schedule(expression, zone)
