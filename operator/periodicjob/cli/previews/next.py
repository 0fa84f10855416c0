"""`periodicjob next`."""

from collections.abc import Iterator
from datetime import UTC
from itertools import islice

import click

from periodicjob.api.base import Json
from periodicjob.api.spec import Scope
from periodicjob.api.times import format_duration, format_time, to_datetime
from periodicjob.cli.options import from_option, output_option, seed_option
from periodicjob.cli.reading.files import FindingReport, file_options
from periodicjob.cli.reading.resources import PlannedResource, plan_all, report_schedule_warnings
from periodicjob.cli.terminal import (
    clock_time,
    counted,
    relative,
    say,
    say_columns,
    say_json,
    style,
)
from periodicjob.schedule.timetable import Timetable

MAX_COUNT = 100_000


@click.command("next")
@file_options
@from_option
@click.option(
    "--count", type=click.IntRange(0, MAX_COUNT), default=5, help="Runs to show. Default: 5."
)
@seed_option
@output_option
def next(paths: tuple[str, ...], now: int, count: int, seed: str, output: str) -> None:
    """Explain a schedule and its engine, and list the coming runs."""
    report, entries = FindingReport(), []
    for index, (document, resource) in enumerate(plan_all(paths, report, now, seed)):
        runs = list(islice(resource.upcoming(now), count))
        if output == "json":
            entries.append(_as_json(resource, runs))
        else:
            if index:
                say()
            _print_preview(resource, runs, now)
        report_schedule_warnings(document, resource, report, now)
    if output == "json":
        say_json(entries)
    report.exit_if_failed()


def _as_json(resource: PlannedResource, runs: list[tuple[int, int]]) -> Json:
    return {
        "namespace": resource.identity.namespace,
        "name": resource.identity.name,
        "engine": resource.plan.engine,
        "engineReason": resource.plan.reason,
        "runs": [
            {"scheduledTime": format_time(slot), "dueTime": format_time(due)}
            for slot, due in ([] if resource.spec.suspend else runs)
        ],
    }


def _print_preview(resource: PlannedResource, runs: list[tuple[int, int]], now: int) -> None:
    plan, timetable = resource.plan, resource.plan.timetable
    say(style(resource.title, bold=True))
    facts = [("Schedule", timetable.description), ("Engine", f"{plan.engine}: {plan.reason}")]
    facts += [("Note", note) for note in _notes(resource)]
    say_columns(((style(name, dim=True), text) for name, text in facts), indent="  ")
    if not runs:
        return
    say()
    rows, previous = [], now
    for slot, due in runs:
        rows.append(
            (
                clock_time(due, timetable.zone),
                "" if timetable.zone.key == "UTC" else clock_time(due, UTC),
                clock_time(slot, timetable.zone).split(" ", 2)[2] if timetable.jitter else "",
                relative(due, now),
                style(mark, "yellow")
                if (mark := _clock_change_note(timetable, previous, slot))
                else "",
            )
        )
        previous = slot
    say_columns(rows, ("DUE", "IN UTC", "SLOT", "", ""), indent="  ")


def _notes(resource: PlannedResource) -> Iterator[str]:
    spec = resource.spec
    if spec.suspend:
        yield "It is suspended: none of these runs starts until it is resumed."
    if spec.after_finish is not None:
        yield "Each run after the first depends on when the one before it ends."
    if spec.run_on_start:
        yield "runOnStart adds a run that is not listed."
    if spec.retry and spec.retry.limit:
        delay = format_duration(spec.retry.delay)
        more = counted(spec.retry.limit, "more attempt")
        yield f"A failed run gets up to {more}, the first after {delay}."
    if spec.pause_after_failures:
        yield f"It pauses after {counted(spec.pause_after_failures, 'failed run')} in a row."
    for event, targets in (("success", spec.on_success), ("failure", spec.on_failure)):
        if targets:
            yield f"Each {event} asks for a run of {', '.join(targets)}."
    if spec.jitter and spec.in_pod and spec.in_pod.scope is Scope.EVERY_REPLICA:
        yield "Each pod has a delay of its own, which depends on its name."


def _clock_change_note(timetable: Timetable, previous: int, slot: int) -> str:
    if timetable.moved(slot):
        return "moved: the clock skips its usual time"
    before, local = (to_datetime(each).astimezone(timetable.zone) for each in (previous, slot))
    if local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset():
        return f"{'second' if local.fold else 'first'} pass of a repeated time"
    return "after a clock change" if before.utcoffset() != local.utcoffset() else ""
