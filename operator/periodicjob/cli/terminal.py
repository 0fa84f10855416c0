"""Printing columns, colour and progress, with control characters in outside text escaped."""

import json
import re
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from datetime import UTC, tzinfo

import click
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress

from periodicjob.api.times import DAY, HOUR, MINUTE, SECOND, format_duration, to_datetime

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PATIENCE_SECONDS = 0.7
_COLOURS = {
    "green": ("Succeeded", "True"),
    "red": ("Failed", "Lost", "False", "error"),
    "yellow": ("Skipped", "Missed", "Replaced", "Pending", "Cancelled", "Unknown", "warning"),
    "magenta": ("Retrying", "Waiting"),
    "cyan": ("Running", "note"),
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}


class Styled(str):
    """Text that is already safe to print, and may hold our own colours."""


class CommandError(click.ClickException):
    """An error that ends the command with a one-line message and exit status 1."""

    def show(self, file: object = None) -> None:
        say(coloured("error"), ": ", self.message, err=True)


class OutcomeUnknown(CommandError):
    """An error after a change was sent, which stands or may stand. The exit status is 3."""

    exit_code = 3


def escape_controls(text: object) -> str:
    """Return the text with its control characters escaped, unless it is `Styled`."""
    if isinstance(text, Styled):
        return text
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def style(
    text: object, colour: str | int | None = None, *, bold: bool = False, dim: bool = False
) -> Styled:
    return Styled(click.style(escape_controls(text), fg=colour, bold=bold or None, dim=dim or None))


def coloured(word: str) -> Styled:
    """Return a run's result, a condition's status or a severity in its colour."""
    return style(word, _COLOUR_OF.get(word))


def say(*parts: object, err: bool = False) -> None:
    """Print the parts as one line, with control characters escaped."""
    click.echo("".join(map(escape_controls, parts)), file=sys.stderr if err else sys.stdout)


def warn(message: str) -> None:
    say(coloured("warning"), ": ", message, err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def say_columns(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: str = ""
) -> None:
    """Print rows in aligned columns, as kubectl does, and leave out any empty column."""
    cells = [[escape_controls(cell) for cell in row] for row in rows]
    used = [index for index, column in enumerate(zip(*cells, strict=True)) if any(column)]
    if header:
        cells.insert(0, [title and style(title, dim=True) for title in header])
    lengths = [[len(click.unstyle(cell)) for cell in row] for row in cells]
    widths = [max(column) + 2 for column in zip(*lengths, strict=True)]
    lines = (
        indent + "".join(row[at] + " " * (widths[at] - length[at]) for at in used).rstrip()
        for row, length in zip(cells, lengths, strict=True)
    )
    if used:
        say(Styled("\n".join(lines)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], shown: int = 3) -> str:
    """Join the first few names, and say how many more there are."""
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")


def clock_time(instant: int, zone: tzinfo = UTC) -> str:
    moment = to_datetime(instant).astimezone(zone)
    fraction = f".{instant % SECOND:03}" if instant % SECOND else ""
    return f"{moment:%a %Y-%m-%d %H:%M:%S}{fraction} {moment:%Z}"


def rough_duration(duration: int) -> str:
    """Format a duration in its two largest units, with milliseconds only below a second."""
    if duration >= SECOND:
        grain = HOUR if duration >= DAY else MINUTE if duration >= HOUR else SECOND
        duration -= duration % grain
    return format_duration(max(0, duration))


def relative(instant: int, now: int) -> str:
    return (
        f"in {rough_duration(instant - now)}"
        if instant >= now
        else f"{rough_duration(now - instant)} ago"
    )


def progress[T](items: Iterable[T], doing: str, total: int | None = None) -> Generator[T]:
    """Yield the items, and show a progress bar on a terminal once they take long."""
    remaining, done = iter(items), 0
    patient_until = time.monotonic() + _PATIENCE_SECONDS
    watched = sys.stderr.isatty()
    for item in remaining:
        yield item
        done += 1
        if watched and time.monotonic() > patient_until:
            break
    else:
        return

    with Progress(
        doing,
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(doing, total=total, completed=done)
        for item in remaining:
            yield item
            bar.advance(task)
