"""Reading cron expressions: Kubernetes' dialect and our additions, normalised for cronsim."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, cast

from cronsim import CronSim, CronSimError
from cronsim.cronsim import Field

from periodicjob.api.times import EPOCH
from periodicjob.schedule.patterns import Cron, Dates

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class Column(NamedTuple):
    name: str
    low: int
    high: int
    advice: str


COLUMNS = (
    Column("second", 0, 59, "0 to 59"),
    Column("minute", 0, 59, "0 to 59"),
    Column("hour", 0, 23, "0 to 23"),
    Column("day of the month", 1, 31, "1 to 31 or L"),
    Column("month", 1, 12, "1 to 12 or JAN to DEC"),
    Column("day of the week", 0, 6, "0 to 7, SUN to SAT, 5L or 1#2"),
)
_VALUE = r"\+?([0-9]+|[A-Z]{3})"
# Kubernetes passes over whatever follows "*-".
_RANGE = re.compile(rf"(?:([*?])(?:-[-0-9A-Z]*)?|{_VALUE}(?:-{_VALUE})?)(?:/\+?([0-9]{{1,18}}))?")
_ADDITIONS = {Field.DAY: re.compile("L"), Field.DOW: re.compile(rf"[0-7]L|{_VALUE}#[1-5]")}


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    """As written, with single spaces."""
    fields: tuple[str, ...]
    """Six, in a form that cronsim reads as Kubernetes reads the text."""
    pattern: Cron
    frequent: bool
    native: bool
    """Kubernetes takes the text as it is."""


def split_zone(schedule: str) -> tuple[str | None, str]:
    """The zone that a TZ= or CRON_TZ= prefix names, and the rest."""
    words = schedule.split()
    if words and words[0].startswith(("TZ=", "CRON_TZ=")):
        return words[0].partition("=")[2], " ".join(words[1:])
    return None, " ".join(words)


@lru_cache(maxsize=4096)
def parse_cron(text: str) -> Expression:
    written = _expand(text).split()
    if len(written) not in (5, 6):
        raise ValueError(
            f"has {len(written)} fields; write five (minute, hour, day of the month, month, day "
            "of the week), such as '30 2 * * *', or six with seconds first"
        )
    six = ["0", *written][-6:]
    fields = tuple(map(_normalise, Field, six, strict=True))
    seconds, minutes, hours = map(_values, Field, fields[:3], strict=False)
    return Expression(
        text,
        fields,
        Cron(seconds, minutes, hours, _dates(*fields[3:])),
        frequent=six[1][0] in "*?" or six[2][0] in "*?",
        native=len(written) == 5
        and "L" not in six[3].upper()
        and not re.search("[7L#]", six[5].upper()),
    )


def _expand(text: str) -> str:
    if not text.startswith("@"):
        return text
    if text in _MACROS:
        return _MACROS[text]
    if text.lower() in _MACROS:
        advice = text.lower()
    elif text == "@reboot":
        advice = "`after: 0s` in place of schedule, or add `runOnStart: true`"
    else:
        advice = "@hourly, @daily, @weekly, @monthly, @yearly, @manual, or @every and a duration"
    raise ValueError(f"{text[:40]!r} is not a macro; write {advice}")


@lru_cache(maxsize=4096)
def _normalise(field: Field, text: str) -> str:
    terms = [_term(field, term) for term in text.split(",") if term] or [_term(field, text)]
    # One "*" makes the field unrestricted, which decides whether both day fields must match.
    return "*" if "*" in terms else ",".join(terms)


def _term(field: Field, written: str) -> str:
    column, term = COLUMNS[field], written.upper()
    problem = f"{written[:40]!r} is not a valid {column.name}"
    try:
        if field in _ADDITIONS and _ADDITIONS[field].fullmatch(term):
            field.parse(term)
            return term
        if not (written.isascii() and (match := _RANGE.fullmatch(term))):
            raise CronSimError
        star, first, last, step_text = match.groups()
        low = column.low if star else field.int(first)
        high = field.int(last) if last else max(low, column.high) if star or step_text else low
    except CronSimError:
        raise ValueError(
            f"{problem}; write {column.advice}, a list (1,2), a range (1-5), a step (*/2) or *"
        ) from None
    step = int(step_text or 1)
    if not step:
        raise ValueError(f"{problem}; write a step of at least 1")
    if low > high:
        halves = _unwrapped(column, low, high, step)
        raise ValueError(f"{problem}: a range can't wrap around; write {halves}")
    if star and step == 1:
        return "*"
    if step > 1:
        # To cronsim a day field that starts with "*" is unrestricted, whatever its step.
        keep_star = star and field not in _ADDITIONS
        return f"*/{step}" if keep_star else f"{low}-{high}/{step}"
    return _span(low, high)


def _unwrapped(column: Column, low: int, high: int, step: int) -> str:
    """Write a range that passes the column's end as two, with its step carried across."""
    size = column.high - column.low + 1
    values = range(low, high + size + 1, step)
    halves = (
        [value for value in values if value <= column.high],
        [value - size for value in values if value > column.high],
    )
    return ",".join(
        _span(half[0], half[-1]) + (f"/{step}" if step > 1 and len(half) > 1 else "")
        for half in halves
        if half
    )


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}-{high}"


@lru_cache(maxsize=1024)
def _values(field: Field, text: str) -> bytes:
    return bytes(sorted(cast(set[int], field.parse(text))))


@lru_cache(maxsize=1024)
def _dates(days: str, months: str, weekdays: str) -> Dates:
    # Months are kept from cronsim, which refuses a date that never comes.
    matcher = CronSim(f"0 0 {days} * {weekdays}", EPOCH)
    return Dates(matcher, frozenset(_values(Field.MONTH, months)))
