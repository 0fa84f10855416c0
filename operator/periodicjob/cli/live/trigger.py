"""`periodicjob trigger`."""

from collections.abc import Iterator
from contextlib import suppress

import click

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.request import Phase
from periodicjob.api.status import Run
from periodicjob.api.times import format_time
from periodicjob.cli.cluster import Cluster, NameParam, on_cluster, title
from periodicjob.cli.live.requesting import Requester, RequestTarget, request_options
from periodicjob.cli.options import TimeParam, output_option
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.fields import value_at
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import coloured, say, say_json, warn
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB
from periodicjob.runs.requests import requested_id
from periodicjob.runs.rules import Rules


@click.command()
@click.argument("name", type=NameParam())
@click.option(
    "--for", "slot", type=TimeParam(), help="Redo this slot: it is the run's scheduled time."
)
@request_options
@output_option
@on_cluster
async def trigger(
    cluster: Cluster,
    name: str,
    slot: int | None,
    parameters: dict[str, str],
    request_name: str | None,
    wait: bool,
    timeout: int | None,
    output: str,
) -> None:
    """Ask for one run, which starts when the concurrency policy lets it."""
    requester, run_id, runs = Requester(cluster, timeout), None, []
    with requester.accounting():
        target = await RequestTarget.read(cluster, name)
        time = None if slot is None else format_time(slot)
        spec = target.checked({"for": time, "parameters": parameters})
        for doubt in () if slot is None else doubts_about(slot, target.rules, Clock().now()):
            warn(f"--for: {time} {doubt}")
        try:
            request = await requester.create(spec, request_name)
            request = await requester.taken_up(request.name)
            run_id = await _run_id(cluster, request)
            if output == "text":
                what = f"run {run_id}" if run_id else "run"
                say(f"{title(target.found)}: {what} requested ({names.RUN_KIND} {request.name})")
            if wait or request.status.phase.is_final:
                show = _RunPrinter() if output == "text" else lambda _: None
                request = await requester.ended(request.name, show)
                run_id = run_id or await _run_id(cluster, request)
                runs = await _ended_runs(cluster, request) if wait else []
        finally:
            if output == "json" and (entries := requester.as_json()):
                say_json(entries[0] | {"id": run_id, "runs": [run.dump() for run in runs]})
    requester.exit_if_failed()


def doubts_about(time: int, rules: Rules | None, now: int) -> Iterator[str]:
    """Yield the reasons why a scheduled time is probably not the one that was meant."""
    if time > now:
        yield "is in the future; the run starts now all the same, and is told that time"
    if not (rules and rules.timetable.has_slots):
        return
    timetable = rules.timetable.with_past()
    after = timetable.next(time - 1)
    if after == time:
        return
    near = [format_time(each) for each in (timetable.previous(time), after) if each is not None]
    nearest = f"; the nearest: {' and '.join(near)}" if near else ""
    yield f"is not a slot of the schedule ({timetable.summary}){nearest}"


async def _run_id(cluster: Cluster, request: LiveRequest) -> str | None:
    """Return the id of the request's run, or None while it has too many others ahead of it."""
    if run := request.status.last_run:
        return run.id
    found = await _target_of(cluster, request)
    for served in value_at(found, ("status", "ledger", "requests")) or ():
        if served.get("uid") == request.found["metadata"]["uid"] and served.get("runs"):
            return str(served["runs"][0]["id"])
    ended = live_status.known_runs(live_status.status_of(found)) if request.status.total else []
    return next((run.id for run in ended if run.request == request.name), None)


async def _ended_runs(cluster: Cluster, request: LiveRequest) -> list[Run]:
    """Return the run of a request that has ended, or under EveryReplica each pod's."""
    if not (last := request.status.last_run):
        return []
    known = live_status.known_runs(live_status.status_of(await _target_of(cluster, request)))
    return [run for run in known if run.id != last.id and requested_id(run, [last.id])] or [last]


async def _target_of(cluster: Cluster, request: LiveRequest) -> Json:
    """Return the request's PeriodicJob, or nothing if it can't be read: it only adds detail."""
    with suppress(ApiError):
        name = request.found["spec"]["periodicJob"]
        return await cluster.api.get(PERIODIC_JOB, cluster.namespace, name) or {}
    return {}


class _RunPrinter:
    """This prints a line for each step of a request's run."""

    def __init__(self) -> None:
        self._printed: object = None

    def __call__(self, request: LiveRequest) -> None:
        status, run = request.status, request.status.last_run
        is_run_told = status.phase in (Phase.RUNNING, Phase.SUCCEEDED, Phase.FAILED)
        if run and is_run_told and (live_status.has_ended(run) or not status.phase.is_final):
            step: object = run.result, run.reason, run.attempt
            took, cause = live_status.duration_of(run), live_status.cause_of(run)
            detail = live_status.attempt_of(run, Clock().now())
            rest = f"{took and f' after {took}'}{detail and f' ({detail})'}{cause and f': {cause}'}"
            line = f"{run.id} ", coloured(run.result), rest
        else:
            step = status.phase, status.reason
            line = f"{request.name} ", coloured(status.phase), f": {request.progress}".rstrip(": ")
        if step != self._printed:
            self._printed = step
            say(*line)
