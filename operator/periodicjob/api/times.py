"""Instants and durations. In the code both are whole milliseconds; instants count from 1970 UTC."""

import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

_UNITS: dict[str, Fraction | int] = {
    "ns": Fraction(1, 1_000_000),
    "us": Fraction(1, 1000),
    "µs": Fraction(1, 1000),
    "ms": 1,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
    "d": DAY,
    "w": WEEK,
}
_TERM = rf"([0-9]+(?:[.][0-9]*)?|[.][0-9]+)({'|'.join(_UNITS)})"
DURATION_PATTERN = rf"^(0|({_TERM})+)$"
MAX_DURATION_LENGTH = 32
TIME_PATTERN = (
    "[0-9]{4}(-[0-9]{2}){2}[Tt][0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?([Zz]|[+-][0-9]{2}:[0-9]{2})"
)
_RFC_3339 = re.compile(TIME_PATTERN)


def parse_duration(text: object) -> int:
    if not (
        isinstance(text, str)
        and len(text) <= MAX_DURATION_LENGTH
        and re.fullmatch(DURATION_PATTERN, text)
    ):
        raise ValueError(_duration_advice(text))
    total = sum(Fraction(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))
    if total != int(total):
        raise ValueError(f"{text!r} is finer than a millisecond; write whole milliseconds")
    return int(total)


def _duration_advice(value: object) -> str:
    text = str(value)[:MAX_DURATION_LENGTH].strip()
    if len(str(value)) > MAX_DURATION_LENGTH:
        return f"is too long for a duration; the limit is {MAX_DURATION_LENGTH} characters"
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return f"{text} has no unit; write {text}s, {text}m or {text}h"
    if re.search(r"(?i:[0-9] ?mo)|^[^hH]*[0-9] ?M(?![A-Za-z])", text):
        return (
            f"{text!r} is not a duration; m is minutes, and months differ in length, so for those "
            "write a cron expression in schedule"
        )
    guess = re.sub(r"millis(?:ec(?:ond)?s?)?|msecs?", "ms", text.lower())
    guess = re.sub(r"(s)ec(?:ond)?s?|(m)in(?:ute)?s?|(h)(?:ou)?rs?|(d)ays?|(w)eeks?",
                   lambda word: word[word.lastindex or 0], guess)  # fmt: skip
    # Only what stands next to a unit is dropped, so that "1 30m" does not become 130m.
    guess = re.sub(r"(?<=[a-z])(?:\s|,|and)+|\s+(?=[a-z])", "", guess)
    if re.fullmatch(DURATION_PATTERN, guess) and guess != value:
        return f"{text!r} is not a duration; write {guess}"
    return f"{text!r} is not a duration; write numbers with units (ms, s, m, h, d, w), like 1h30m"


def format_duration(duration: int) -> str:
    parts = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, duration = divmod(duration, int(_UNITS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def to_instant(moment: datetime) -> int:
    return (moment - EPOCH) // _MILLISECOND


def to_datetime(instant: int) -> datetime:
    return EPOCH + instant * _MILLISECOND


def parse_time(text: object) -> int:
    if not (isinstance(text, str) and _RFC_3339.fullmatch(text)):
        raise ValueError(
            f"{str(text)[:40]!r} is not an RFC 3339 time; write the date, the time with seconds "
            "and the offset, like 2027-03-01T09:00:00Z or 2027-03-01T10:00:00+01:00"
        )
    instant = to_instant(datetime.fromisoformat(text.upper()))
    if not 0 <= instant < _YEAR_9000:
        raise ValueError(f"{text!r} is out of range; write a year from 1970 to 8999")
    return instant


_YEAR_9000 = to_instant(datetime(9000, 1, 1, tzinfo=UTC))


@lru_cache(maxsize=1024)  # Each reconcile of a resource formats the same times again.
def format_time(instant: int) -> str:
    """Return an instant as RFC 3339 in UTC, with milliseconds only where there are some."""
    precision = "milliseconds" if instant % SECOND else "seconds"
    return to_datetime(instant).isoformat(timespec=precision).replace("+00:00", "Z")


_AS_TEXT = PlainSerializer(format_time, when_used="json")
_DATE_TIME = WithJsonSchema({"type": "string", "format": "date-time"})

Duration = Annotated[
    int,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema(
        {"type": "string", "pattern": DURATION_PATTERN, "maxLength": MAX_DURATION_LENGTH}
    ),
]
Time = Annotated[int, BeforeValidator(parse_time), _AS_TEXT, _DATE_TIME]
"""An instant that a user wrote."""
Instant = Annotated[
    int,
    BeforeValidator(lambda value: value if isinstance(value, int) else parse_time(value)),
    _AS_TEXT,
    _DATE_TIME,
]
"""An instant that the code sets."""
