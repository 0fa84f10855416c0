"""`periodicjob trigger`."""

import secrets

import click

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.spec import HISTORY_LENGTH, Scope
from periodicjob.api.status import Result, Run, Status
from periodicjob.api.times import SECOND, format_time
from periodicjob.cli.cluster import Cluster, NameParam, annotations, explain, on_cluster, title
from periodicjob.cli.options import DurationParam, TimeParam, output_option
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.fields import value_at
from periodicjob.cli.terminal import CommandError, coloured, say, say_json
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB

_CLOCK_SKEW = 30 * SECOND
_OTHER_REPLICAS_SECONDS = 6
"""How long to wait for another pod's run to show. Timers report at least this often."""


@click.command()
@click.argument("name", type=NameParam())
@click.option(
    "--for", "slot", type=TimeParam(), help="Redo this slot: it is the run's scheduled time."
)
@click.option("--wait", is_flag=True, help="Wait for the run, and exit with 1 unless it succeeds.")
@click.option("--timeout", type=DurationParam(), help="With --wait, give up after this long.")
@output_option
@on_cluster
async def trigger(
    cluster: Cluster, name: str, slot: int | None, wait: bool, timeout: int | None, output: str
) -> None:
    """Start one run now, under the concurrency policy."""
    request = f"{format_time(Clock().now())}-{secrets.token_hex(3)}"
    wanted = {names.TRIGGER: request, names.TRIGGER_FOR: None}
    if slot is not None:
        # The ending tells the operator that the time is this request's, and not a leftover.
        request += f"@{format_time(slot)}"
        wanted = {names.TRIGGER: request, names.TRIGGER_FOR: format_time(slot)}
    asked = await _request_run(cluster, name, wanted)
    answered = await cluster.until(
        PERIODIC_JOB,
        asked,
        lambda each: value_at(each, ("status", "lastTrigger")) == request,
        live_status.ANSWER_SECONDS,
    )
    if not answered:
        raise CommandError(
            f"the request stands, but no operator has taken it up; {live_status.NO_OPERATOR}"
        )
    if slot is not None:
        # Not sooner, and not on Ctrl-C: a request that is still pending must keep its time.
        await _remove_trigger_for(cluster, answered, wanted)
    run_id = value_at(answered, ("status", "ledger", "lastTriggerRun"))
    if not run_id:
        raise CommandError(f"the operator started no run; see `periodicjob status {name}`")
    if output == "text":
        say(f"{title(answered)}: run {run_id} requested")
    runs = await _wait(cluster, answered, run_id, timeout, output) if wait else []
    if output == "json":
        say_json({"id": run_id, "runs": [run.dump() for run in runs]})
    if any(run.result is not Result.SUCCEEDED for run in runs):
        raise SystemExit(1)


async def _request_run(cluster: Cluster, name: str, wanted: Json) -> Json:
    """Set the trigger annotations once the operator can take a request, and return the result."""
    while True:
        found = await cluster.get(PERIODIC_JOB, name)
        ready = await cluster.until(
            PERIODIC_JOB, found, _takes_requests, live_status.ANSWER_SECONDS
        )
        if not ready:
            raise CommandError(f"no operator answers for {title(found)}; {live_status.NO_OPERATOR}")
        status = live_status.status_of(ready)
        if problem := live_status.why_unreadable(status):
            raise CommandError(f"{title(found)} is stalled: {problem}")
        if not status.engine and (stalled := live_status.condition(status, "Stalled")):
            raise CommandError(f"{title(found)} has never had a valid spec: {stalled.message}")
        version = ready["metadata"]["resourceVersion"]
        try:
            patch = {"metadata": {"resourceVersion": version, "annotations": wanted}}
            return await cluster.patch(PERIODIC_JOB, ready, patch)
        except ApiError as error:
            if error.status != 409:
                raise


async def _remove_trigger_for(cluster: Cluster, periodic_job: Json, ours: Json) -> None:
    """Remove the trigger-for annotation, unless somebody has made another request since."""
    paths = {key: names.metadata_path("annotations", key) for key in ours}
    patch = [{"op": "test", "path": paths[key], "value": value} for key, value in ours.items()]
    patch.append({"op": "remove", "path": paths[names.TRIGGER_FOR]})
    try:
        await cluster.patch(PERIODIC_JOB, periodic_job, patch)
    except ApiError as error:
        # 422 is a failed test. No error may fail the command, or its run would be asked for again.
        if error.status not in (404, 422):
            say(f"warning: {names.TRIGGER_FOR} was not removed: {explain(error)}", err=True)


def _takes_requests(periodic_job: Json) -> bool:
    """Return whether the operator is ready for a new request, or can never be.

    It does not run a request that it finds when it first sees a resource, and a pending request
    would be lost if it were overwritten.
    """
    status, pending = (
        live_status.status_of(periodic_job),
        annotations(periodic_job).get(names.TRIGGER),
    )
    if live_status.why_unreadable(status):
        return True  # So that the caller refuses at once, with the reason.
    if status.observed_generation > 0 and not status.engine:
        return live_status.is_true(status, "Stalled")
    return status.observed_generation > 0 and (
        not pending or status.last_trigger in (pending, names.digest(pending))
    )


async def _wait(
    cluster: Cluster, periodic_job: Json, run_id: str, timeout: int | None, output: str
) -> list[Run]:
    """Wait for the run to end, printing its progress. Under EveryReplica, each pod has a run."""
    runs: dict[str, Run] = {}
    asked_by = Clock().now() + _CLOCK_SKEW

    def all_ended(version: Json) -> bool:
        status = live_status.status_of(version)
        for run in live_status.known_runs(status):
            if run.id == run_id or run.id.startswith(f"{run_id}-"):
                known, runs[run.id] = runs.get(run.id), run
                has_changed = not known or (known.result, known.reason) != (run.result, run.reason)
                if has_changed and output == "text":
                    _print_run(run)
        ended = bool(runs) and all(map(live_status.has_ended, runs.values()))
        if not ended and is_pushed_out(status, run_id, asked_by):
            raise CommandError(
                f"newer runs pushed {run_id} out of status before its result was seen"
            )
        return ended

    seconds = timeout / SECOND if timeout else None
    every_replica = value_at(periodic_job, ("spec", "inPod", "scope")) == Scope.EVERY_REPLICA
    latest: Json | None = periodic_job
    while latest:
        ended = await cluster.until(PERIODIC_JOB, latest, all_ended, seconds)
        if not ended:
            raise CommandError(f"run {run_id} has not ended in time; it goes on")
        latest = None
        if every_replica:
            # No one knows how many pods there are, so wait until no other is heard of.
            latest = await cluster.until(
                PERIODIC_JOB, ended, lambda each: not all_ended(each), _OTHER_REPLICAS_SECONDS
            )
    return list(runs.values())


def is_pushed_out(status: Status, run_id: str, asked_by: int) -> bool:
    """Return whether the run has ended and newer runs have displaced it from the history.

    A manual run starts before any run that is due later, so if one of those has started and the
    manual run is not active, it has ended.
    """
    later = [run for run in status.history if run.due_time > asked_by]
    return (
        len(later) == HISTORY_LENGTH
        and any(run.start_time for run in later)
        and status.active_count == len(status.active)
        and not any(run.id.startswith(run_id) for run in status.active)
    )


def _print_run(run: Run) -> None:
    took, cause = live_status.duration_of(run), live_status.cause_of(run)
    say(f"{run.id} ", coloured(run.result), took and f" after {took}", cause and f": {cause}")
