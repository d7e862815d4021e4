"""The instants at which a cron expression fires in a time zone. All instants are in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_MINUTE = timedelta(minutes=1)
_LONGEST_FOLD = timedelta(hours=3)
_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Cron:
    """Wall-clock times come from cronsim. Its own handling of zones skips some firings and repeats others."""

    expression: str
    zone: str

    def next_after(self, instant: datetime) -> datetime | None:
        zone = ZoneInfo(self.zone)
        start = instant.astimezone(zone).replace(tzinfo=None, fold=0) - _LONGEST_FOLD
        times = CronSim(_SHORT_FORMS.get(self.expression, self.expression), start)
        hourly = len(times.hours) == 24
        later: list[datetime] = []
        for time in times:
            instants = _occurrences(time, zone) if hourly else [_first_reached(time, zone)]
            later += [one for one in instants if one > instant]
            if instants and instants[0] > instant:
                break
        return min(later, default=None)

    def last_between(self, after: datetime, until: datetime) -> datetime | None:
        """The last firing that is later than `after` and not later than `until`."""
        last = self.next_after(after)
        if last is None or last > until:
            return None
        while until - last >= _MINUTE:
            middle = last + (until - last) / 2
            if (found := self.next_after(middle)) and found <= until:
                last = found
            else:
                until = middle
        return last


def check_schedule(expression: str, zone: str) -> None:
    """Raises ValueError, with a message for the user."""
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{zone!r} is not an IANA time zone, such as Europe/Berlin") from None
    if expression not in _SHORT_FORMS and len(expression.split()) != 5:
        raise ValueError(f"{expression!r} needs five fields: minute, hour, day of the month, month and weekday")
    try:
        first = Cron(expression, zone).next_after(datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{expression!r} is not a cron expression: {str(error).lower()}") from None
    if first is None:
        raise ValueError(f"{expression!r} names no day that exists")


def _occurrences(time: datetime, zone: ZoneInfo) -> list[datetime]:
    """When a wall clock shows `time`: never in a daylight-saving gap, and twice in a fold."""
    guesses = {time.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(guess for guess in guesses if guess.astimezone(zone).replace(tzinfo=None) == time)


def _first_reached(time: datetime, zone: ZoneInfo) -> datetime:
    while not (instants := _occurrences(time, zone)):
        time += _MINUTE
    return instants[0]
