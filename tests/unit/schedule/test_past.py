"""The slots that a backfill and previousTimeEnv see, back to 1970."""

import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from periodicjob.api.times import format_time, parse_time

from .support import NOW, timetable

MARKET = {
    "schedule": "*/5 * * * *",
    "timeZone": "America/New_York",
    "only": [{"days": ["Mon", "Tue", "Wed", "Thu", "Fri"], "hours": "09:30-16:00"}],
    "exclude": [{"dates": ["12-25"]}],
}


@pytest.mark.parametrize(
    ("spec", "before", "previous"),
    [
        ({"every": "1h"}, "2027-01-06T10:00:00Z", "2027-01-06T09:00:00Z"),
        ({"every": "1h"}, "1970-01-01T00:00:00Z", None),
        ({"schedule": "@every 35m"}, NOW, "2027-01-06T09:42:23Z"),
        (
            {"every": "1d", "alignTo": "Week", "timeZone": "Europe/Berlin"},
            "2026-07-01T12:00:00Z",
            "2026-06-30T22:00:00Z",
        ),
        ({"every": "1h", "startAt": "2027-01-06T10:00:00Z"}, "2027-01-06T10:00:00Z", None),
        ({"every": "100ms", "endAt": "1980-01-01T00:00:00Z"}, NOW, "1980-01-01T00:00:00Z"),
        ({"every": "1s", "only": [{"dates": ["02-29"]}]}, NOW, "2024-02-29T23:59:59Z"),
        (
            {"schedule": "30 2 * * *", "timeZone": "Europe/Berlin"},
            "2026-03-30T00:30:00Z",
            "2026-03-29T01:00:00Z",
        ),
        (MARKET, "2026-12-28T14:30:00Z", "2026-12-24T20:55:00Z"),
        ({"at": "1975-01-01T00:00:00Z"}, NOW, "1975-01-01T00:00:00Z"),
        ({"schedule": "@manual"}, NOW, None),
        ({"afterFinish": "1h"}, NOW, None),
    ],
)
def test_the_previous_slot(spec, before, previous):
    found = timetable(**spec).previous(parse_time(before))
    assert (found if found is None else format_time(found)) == previous


def test_counting_since_1970_is_exact_and_quick():
    first, end = date(1970, 1, 1), date(2027, 1, 1)
    days = [first + timedelta(n) for n in range((end - first).days)]
    open_days = sum(day.weekday() < 5 and (day.month, day.day) != (12, 25) for day in days)
    until = int(datetime(2027, 1, 1, tzinfo=ZoneInfo("America/New_York")).timestamp()) * 1000 - 1
    midnight = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * 1000 - 1
    began = time.process_time()
    assert timetable(**MARKET).with_past().count(-1, until) == open_days * 78
    daily = timetable(schedule="30 2 * * *", timeZone="Europe/Berlin")
    assert daily.with_past().count(-1, midnight) == len(days)
    from_creation = timetable(every="100ms", alignTo="None")
    assert from_creation.count(-1, midnight) == 0
    assert from_creation.with_past().count(-1, midnight) == len(days) * 864_000
    assert time.process_time() - began < 1
