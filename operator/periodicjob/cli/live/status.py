"""`periodicjob status`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import click

from periodicjob.api.base import Json
from periodicjob.api.status import Run, Status
from periodicjob.api.times import SECOND, format_time
from periodicjob.cli.cluster import Cluster, Selection, on_cluster, selection_options, title
from periodicjob.cli.live.advice import advice, is_overdue
from periodicjob.cli.live.related import RelatedObjects, related_to
from periodicjob.cli.options import output_option
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import (
    Styled,
    coloured,
    counted,
    escape_controls,
    relative,
    say,
    say_columns,
    say_json,
    style,
)
from periodicjob.kube.clock import Clock
from periodicjob.kube.kinds import PERIODIC_JOB

_STATES = {
    "Stalled": "red",
    "Unhealthy": "red",
    "NotReady": "yellow",
    "Unseen": "yellow",
    "Overdue": "yellow",
    "Suspended": "cyan",
    "OK": "green",
}
"""The colour of each state, in order from the worst to the best."""
_SHOWN = 5
"""Of the active runs, of the waiting ones, and of the requests."""
_WHY_WIDTH = 100
_STATUS_LAG = 10 * SECOND


@dataclass(frozen=True)
class _StatusSummary:
    found: Json
    status: Status
    now: int
    related: RelatedObjects

    @property
    def state(self) -> tuple[str, str]:
        """Return the first state of _STATES that applies, and the reason for it."""
        ready, healthy = (live_status.condition(self.status, kind) for kind in ("Ready", "Healthy"))
        if not live_status.is_observed(self.found):
            return "Unseen", "no operator has seen this spec yet"
        if ready and ready.status != "True":
            return "Stalled" if live_status.is_true(
                self.status, "Stalled"
            ) else "NotReady", ready.message
        if healthy and healthy.status == "False":
            return "Unhealthy", healthy.message
        if is_overdue(self.found, self.status, self.now):
            return "Overdue", "is the operator running?"
        return "Suspended" if self.found["spec"].get("suspend") else "OK", ""

    @property
    def next_run(self) -> str:
        due = self.status.next_run_time
        if due is None:
            return ""
        # A fast timer's status is written only every few seconds.
        return "now" if 0 <= self.now - due < _STATUS_LAG else relative(due, self.now)

    @property
    def steps(self) -> list[str]:
        return advice(self.found, self.status, self.related, self.now)

    def when(self, instant: int | None) -> str:
        return f"{format_time(instant)} ({relative(instant, self.now)})" if instant else ""


@click.command()
@selection_options(PERIODIC_JOB, changes=False)
@output_option
@on_cluster
async def status(cluster: Cluster, selection: Selection, output: str) -> None:
    """Say how a resource is doing, why, and what to do.

    Without a name, list them all, the worst first.
    """
    found, now = await cluster.select(PERIODIC_JOB, selection), Clock().now()
    is_table = output == "text" and not selection.names
    related = [RelatedObjects()] * len(found) if is_table else await related_to(cluster, found)
    summaries = [
        _StatusSummary(each, live_status.status_of(each), now, others)
        for each, others in zip(found, related, strict=True)
    ]
    if output == "json":
        entries = [_as_json(summary) for summary in summaries]
        say_json(entries[0] if len(selection.names) == 1 else entries)
    elif selection.names:
        for index, summary in enumerate(summaries):
            if index:
                say()
            _print_details(summary)
    elif summaries:
        _print_table(summaries, selection.all_namespaces)
    else:
        where = "" if selection.all_namespaces else f" in namespace {cluster.namespace}"
        say(f"No PeriodicJob found{where}.", err=True)


def _as_json(summary: _StatusSummary) -> Json:
    state, why = summary.state
    return {
        **{key: summary.found["metadata"][key] for key in ("namespace", "name")},
        "state": state,
        "why": why,
        "advice": summary.steps,
        "requests": [each.as_json() for each in summary.related.unfinished],
        "status": summary.status.model_dump(mode="json", exclude_none=True, exclude={"ledger"}),
    }


def _print_details(summary: _StatusSummary) -> None:
    state, _ = summary.state
    say(style(title(summary.found), bold=True), "  ", style(state, _STATES[state], bold=True))
    say_columns(
        ((style(name, dim=True), text) for name, text in _facts(summary) if text), indent="  "
    )
    if steps := summary.steps:
        say()
        say(style("What to do", bold=True))
        for step in steps:
            say("  ", step)


def _facts(summary: _StatusSummary) -> Iterator[tuple[str, str | None]]:
    status = summary.status
    yield "Schedule", status.schedule
    yield "Engine", status.engine and f"{status.engine}: {status.engine_reason}"
    for kind in ("Ready", "Healthy"):
        if found := live_status.condition(status, kind):
            why = "" if found.status == "True" else f": {found.message or found.reason}"
            yield kind, Styled(coloured(found.status) + escape_controls(why))
    if status.next_run_time:
        yield "Next run", f"{format_time(status.next_run_time)} ({summary.next_run})"
    if status.paused:
        yield "Paused", "by pauseAfterFailures, until an edit or a requested run that succeeds"
    yield from _current_work(summary)
    yield from _past_work(summary)
    for key, label in (("onSuccess", "On success"), ("onFailure", "On failure")):
        missing = summary.related.missing_follow_ups.get(key, ())
        targets = summary.found["spec"].get(key) or ()
        yield label, ", ".join(name + " (does not exist)" * (name in missing) for name in targets)


def _current_work(summary: _StatusSummary) -> Iterator[tuple[str, str]]:
    status, now, requests = summary.status, summary.now, summary.related.unfinished
    waiting = live_status.waiting_runs(summary.found, now)
    yield from _some("Active", (_describe_run(r, now) for r in status.active), status.active_count)
    yield from _some("Waiting", (_describe_waiting(r, now) for r in waiting), status.waiting_count)
    yield from _some("Requests", map(_describe_request, requests), len(requests))


def _some(label: str, lines: Iterable[str], total: int) -> Iterator[tuple[str, str]]:
    shown = list(islice(lines, _SHOWN))
    if (more := total - len(shown)) > 0:
        shown.append(f"and {more:,} more" if shown else f"{more:,}")
    for index, line in enumerate(shown):
        yield "" if index else label, line


def _past_work(summary: _StatusSummary) -> Iterator[tuple[str, str]]:
    status, last, failure = summary.status, summary.status.last_run, summary.status.last_failure
    if last:
        yield "Last run", _describe_run(last, summary.now)
    if failure and not (last and last.id == failure.id):
        yield "Last failure", _describe_run(failure, summary.now)
    if status.consecutive_failures:
        since = counted(status.consecutive_failures, "failure")
        yield (
            "Last success",
            f"{summary.when(status.last_successful_time) or 'never'}; {since} since",
        )
    yield "Success due by", summary.when(status.success_expected_by)
    totals = ", ".join(f"{count:,} {name}" for name, count in status.totals if count)
    retried = f"{counted(status.retries, 'failed attempt')} retried" if status.retries else ""
    yield "Totals", "; ".join(filter(None, (totals, retried)))


def _describe_run(run: Run, now: int) -> Styled:
    moment = relative(min(now, run.completion_time or run.start_time or run.due_time), now)
    took, cause = live_status.duration_of(run), live_status.cause_of(run)
    if not live_status.has_ended(run):
        moment = f"for {moment.removesuffix(' ago').removeprefix('in ')}"
    times = "" if run.is_retrying else f" {moment}{took and f', after {took}'}"
    which = ", ".join(filter(None, (run.id, live_status.attempt_of(run, now))))
    rest = f"{times} ({which}){cause and f': {cause}'}"
    return Styled(coloured(run.result) + escape_controls(rest))


def _describe_waiting(run: Run, now: int) -> str:
    due = relative(min(run.due_time, now - 1), now)
    return f"{run.id}, due {due}" + (f": {run.reason}" if run.reason else "")


def _describe_request(request: LiveRequest) -> Styled:
    rest = f" {request.subject} ({request.name}): {request.progress}".removesuffix(": ")
    return Styled(coloured(request.status.phase) + escape_controls(rest))


def _print_table(summaries: Sequence[_StatusSummary], with_namespace: bool) -> None:
    order = list(_STATES)
    ranked = sorted(
        ((summary.state, summary) for summary in summaries),
        key=lambda each: order.index(each[0][0]),
    )
    say_columns(
        (
            (
                summary.found["metadata"]["namespace"] if with_namespace else "",
                summary.found["metadata"]["name"],
                style(state, _STATES[state]),
                summary.status.schedule or "",
                coloured(summary.status.last_run.result) if summary.status.last_run else "",
                summary.next_run,
                why if len(why) <= _WHY_WIDTH else f"{why[: _WHY_WIDTH - 3]}...",
            )
            for (state, why), summary in ranked
        ),
        ("NAMESPACE", "NAME", "STATE", "SCHEDULE", "LAST RUN", "NEXT RUN", "WHY"),
    )
    tally = Counter(state for (state, _), _ in ranked)
    say()
    say(
        f"{counted(len(summaries), 'PeriodicJob')}: ",
        ", ".join(f"{n:,} {state}" for state, n in tally.items()),
    )
