"""A forecast, drawn in a terminal."""

import math
import shutil
from collections.abc import Iterator

from periodicjob.cli.terminal import Styled, counted, say, say_columns, some_of, style
from periodicjob.cli.timeline.cronjob_timing import FaultKind
from periodicjob.cli.timeline.fleet import PLAIN_CRON_JOB, FleetEntry, place
from periodicjob.cli.timeline.forecast import PEAKS, Forecast, Scenario, causes
from periodicjob.cli.timeline.span import HOUR_MINUTES, Row

# Shape and colour say the same, so that the map reads without colour too.
_SHADES = (("▁", 71), ("▃", 178), ("▅", 208), ("█", 196))
_MARKS = {FaultKind.DROPPED: "x", FaultKind.DOUBLED: "2", FaultKind.ADDED: "+"}
_SKIPPED = "/"
_MARGIN = " " * 14


def draw(forecast: Forecast, tried: int | None) -> None:
    say(style(forecast.heading, bold=True))
    for note in forecast.fleet.notes:
        say(style(note, dim=True))
    if not forecast.fleet.entries:
        return
    shown = [each for each in forecast.scenarios if each.jitter in (0, tried)]
    # One scale serves both maps, so that they can be compared.
    most = max(max(each.load.totals) for each in shown)
    for scenario in shown:
        if scenario.jitter:
            say()
            say(style(f"With jitter: {scenario.label}", bold=True))
        if forecast.span.minutes == 1:
            _list_due(forecast, scenario)
        elif most or scenario.load.faults:
            _draw_map(forecast, scenario, most)
            _list_peaks(forecast, scenario)
        _list_faults(forecast, scenario)
    if tried:
        _list_advice(forecast, shown[-1])
    if most:
        _compare(forecast)
        if not tried:
            say(style("--jitter 15m, or another value, prints the lines to write.", dim=True))


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    if rows:
        say()
        say_columns(rows, header)


def _name(entry: FleetEntry) -> str:
    return f"{entry.title} ({PLAIN_CRON_JOB})" if entry.is_cron_job else entry.title


def _cells(row: Row, row_minutes: int, width: int) -> list[list[int | None]]:
    """Return the minutes in each cell of a row, with None for a time that the clock skips."""
    cells: list[list[int | None]] = [[] for _ in range(row_minutes // width)]
    for position, length, first in row.parts:
        for step in range(length):
            cells[(position + step) // width].append(None if first is None else first + step)
    return cells


def _draw_map(forecast: Forecast, scenario: Scenario, most: int) -> None:
    span, totals = forecast.span, scenario.load.totals
    if span.row_minutes == HOUR_MINUTES:
        width, scale = 1, [f":{minute:02}".ljust(10) for minute in range(0, 60, 10)]
    else:
        width = 15 if shutil.get_terminal_size().columns >= len(_MARGIN) + 104 else 30
        scale = [f"{hour:02}:00".ljust(180 // width) for hour in range(0, 24, 3)]
    limits = [math.ceil(most * share) for share in (0.1, 0.3, 0.6, 1)]
    glyphs = [style(glyph, colour) for glyph, colour in _SHADES]
    marks = {span.minute(fault.instant): _MARKS[fault.kind] for fault, _ in scenario.load.faults}

    def shade(cell: list[int | None], runs: int) -> str:
        if runs:
            return next(glyph for glyph, top in zip(glyphs, limits, strict=True) if runs <= top)
        return style(_SKIPPED if None in cell else "·", dim=True) if cell else " "

    say()
    say(_MARGIN, style("".join(scale) + " peak", dim=True))
    for row in span.rows:
        cells = _cells(row, span.row_minutes, width)
        peaks = [max((totals[at] for at in cell if at is not None), default=0) for cell in cells]
        shades = Styled("".join(map(shade, cells, peaks, strict=True)))
        say(row.label.ljust(len(_MARGIN)), shades, f" {max(peaks):>4,}")
        below = "".join(next((marks[at] for at in cell if at in marks), " ") for cell in cells)
        if below.strip():
            say(_MARGIN, style(below.rstrip(), "magenta", bold=True))
        if row.change:
            say(_MARGIN, style(row.change, "cyan"))
    say(_MARGIN, Styled("  ".join(_legend(glyphs, limits))), "  runs a minute")
    if used := [f"{mark} {kind}" for kind, mark in _MARKS.items() if mark in marks.values()]:
        say(_MARGIN, f"Below a row, runs of plain CronJobs: {', '.join(used)}")


def _legend(glyphs: list[Styled], limits: list[int]) -> Iterator[str]:
    for glyph, low, high in zip(glyphs, [0, *limits], limits, strict=False):
        if high > low:
            yield f"{glyph} {low + 1:,}" + (f"-{high:,}" if high > low + 1 else "")


def _list_peaks(forecast: Forecast, scenario: Scenario) -> None:
    rows: list[tuple[str, ...]] = []
    for minute in scenario.load.peaks(PEAKS):
        due = forecast.due(scenario, minute)
        schedules = some_of([f"{schedule}: {runs:,}" for schedule, runs in causes(due)], 2)
        resources = some_of([_name(entry) for entry, _ in due], 2)
        total = f"{scenario.load.totals[minute]:,}"
        rows.append((forecast.span.label(minute), total, schedules, resources))
    _table(("PEAK", "RUNS", "SCHEDULES", "RESOURCES"), rows)


def _list_due(forecast: Forecast, scenario: Scenario) -> None:
    due = forecast.due(scenario, 0)
    _table(("SCHEDULE", "RUNS"), [(schedule, f"{runs:,}") for schedule, runs in causes(due)])
    _table(
        ("RESOURCE", "SCHEDULE", "ENGINE", "RUNS"),
        [(entry.title, entry.schedule, entry.engine, f"{runs:,}") for entry, runs in due],
    )


def _list_faults(forecast: Forecast, scenario: Scenario) -> None:
    entries = forecast.fleet.entries
    _table(
        ("PLAIN CRONJOB", "RUN", "AT THE CLOCK CHANGE"),
        [(entries[at].title, fault.label, fault.kind) for fault, at in scenario.load.faults],
    )


def _list_advice(forecast: Forecast, scenario: Scenario) -> None:
    _table(
        ("RESOURCE", "FILE", "WRITE UNDER spec", "NOTE"),
        [
            (_name(entry), place(entry.file, entry.line), advice.line or "(nothing)", advice.note)
            for entry, advice in zip(forecast.fleet.entries, scenario.advice, strict=True)
        ],
    )
    if forecast.advice_note:
        say(style(forecast.advice_note, dim=True))


def _compare(forecast: Forecast) -> None:
    rows: list[tuple[str, ...]] = []
    for scenario in forecast.scenarios:
        lines = sum(bool(each.line) for each in scenario.advice)
        capped = sum(each.capped for each in scenario.advice)
        rows.append(
            (
                scenario.label,
                f"{max(scenario.load.totals):,}",
                counted(lines, "line") if scenario.jitter else "",
                counted(capped, "resource") if capped else "",
            )
        )
    _table(("WITH JITTER", "RUNS IN THE BUSIEST MINUTE", "TO WRITE", "CAN'T TAKE AS MUCH"), rows)
