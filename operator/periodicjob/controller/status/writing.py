"""The API calls that store status. Only reconcile.py may import this file."""

import json

from periodicjob.api.base import Json
from periodicjob.api.ledger import StoredStatus
from periodicjob.api.times import MINUTE, SECOND, format_time
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests.admitting import count_unserved
from periodicjob.controller.requests.events import pass_on_outcomes, pass_on_unhealthy
from periodicjob.controller.requests.reporting import requests_obstacle
from periodicjob.controller.requests.served import has_cancelled_attempts
from periodicjob.controller.resource.client import Outdated, ResourceClient
from periodicjob.controller.status import changes
from periodicjob.controller.status.building import build_conditions, build_status
from periodicjob.controller.status.health import HealthFinding, HealthInput, check_health
from periodicjob.controller.status.memory import StatusMemory, fingerprint
from periodicjob.controller.status.reading import stored_status
from periodicjob.controller.telemetry import metrics
from periodicjob.controller.telemetry.events import Event
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB

_QUIET = 5 * MINUTE
"""The least time between two Events of one resource with the same reason."""


async def write_status(ctx: ReconcileContext, memory: StatusMemory) -> None:
    """Make the stored status equal to the working one, or raise. If it is, send nothing.

    This first passes on what has been counted, and brings the conditions up to date. Afterwards the
    reserved Jobs may be started, and what has changed is in the log, Events and metrics.
    """
    if pass_on_outcomes(ctx) or has_cancelled_attempts(ctx):
        ctx.requeue.immediately()
    _update_conditions(ctx, memory)
    status = build_status(ctx.working, ctx.spec_state, ctx.reservations, count_unserved(ctx))
    if (new := fingerprint(status)) != memory.fingerprint:
        before = stored_status(ctx.snapshot) or StoredStatus()
        # Without an answer, either status may be the stored one.
        ctx.reservations.revoke()
        memory.fingerprint = 0
        await _replace_status(ctx.client, ctx.snapshot, status, memory.nonce, ctx.job_sync.version)
        memory.fingerprint = new
        _report_changes(ctx, memory.last_event_times, before, status)
    ctx.reservations.mark_stored()


def _update_conditions(ctx: ReconcileContext, memory: StatusMemory) -> None:
    """Set the working conditions. If the resource has turned unhealthy, ask for its follow-ups."""
    working, accepted, now = ctx.working, ctx.spec_state.accepted, ctx.now()
    rules = accepted.rules if accepted else None
    given = HealthInput(working, ctx.jobs, memory.obstacle, rules, requests_obstacle(ctx))
    finding, recheck_at = (
        (HealthFinding(memory.failing), None) if memory.failing else check_health(given, now)
    )
    ctx.requeue.at(recheck_at)
    was_unhealthy = any((c.type, c.status) == ("Healthy", "False") for c in working.conditions)
    if finding and not (was_unhealthy or finding.is_of_a_result):
        pass_on_unhealthy(ctx, finding.cause)
    unhealthy = finding.cause if finding else None
    working.conditions = build_conditions(
        working.conditions, ctx.spec_state, obstacle=memory.obstacle, unhealthy=unhealthy, now=now
    )


async def _replace_status(
    client: ResourceClient, snapshot: Snapshot, status: StoredStatus, nonce: str, jobs_version: int
) -> None:
    """Store a status and update the snapshot, or raise Outdated if the resource has changed."""
    assert status.ledger
    status.ledger.writer, status.ledger.jobs_version = f"{nonce}.{snapshot.version}", jobs_version
    patch: list[Json] = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": str(snapshot.version)},
        {"op": "add", "path": "/status", "value": status.dump()},
    ]
    try:
        written = await _patch_status(client, patch)
    except ApiError as error:
        if error.status in (404, 409):
            raise Outdated(await client.read_periodic_job()) from None
        raise
    snapshot.version = int(written["metadata"]["resourceVersion"])
    snapshot.status = status.model_dump_json(exclude_none=True).encode()
    snapshot.writer, snapshot.jobs_version = status.ledger.writer, jobs_version
    snapshot.has_own_ledger = True


async def _patch_status(client: ResourceClient, patch: Json | list[Json]) -> Json:
    namespace, name = client.namespace, client.identity.name
    return await client.api.patch(
        PERIODIC_JOB, namespace, name, patch, subresource="status", metadata_only=True
    )


def _report_changes(
    ctx: ReconcileContext, last_times: dict[str, int], before: StoredStatus, after: StoredStatus
) -> None:
    """Log what a new status has changed, and record Events and metrics for it."""
    now, ended = ctx.now(), changes.new_history(before, after)
    for decision, run, message in changes.run_changes(before, after):
        slot = format_time(run.scheduled_time)
        fields = {"trigger": run.trigger, "job": run.job, "pod": run.pod, "count": run.count}
        fields |= {"attempt": run.attempt, "request": run.request}
        ctx.client.log(decision, message, run=run.id, scheduledTime=slot, **fields)
    others = list(changes.resource_events(before, after))
    for event in others:
        ctx.client.log(event.reason, event.message)
    for event in (*changes.run_events([*changes.new_retries(before, after), *ended]), *others):
        if now - last_times.get(event.reason, 0) >= _QUIET:
            last_times[event.reason] = now
            ctx.services.events.record(ctx.identity, event, now)
    for run in ended:
        if after.engine and run.start_time and run.completion_time:
            metrics.observe_lateness(after.engine, run.start_time - run.due_time)
            metrics.observe_duration(after.engine, run.completion_time - run.start_time)


async def write_conditions(
    client: ResourceClient, snapshot: Snapshot, values: dict[str, str], cause: Cause, now: int
) -> None:
    """Set these conditions alone, with a log line and an Event, unless they give that reason."""
    conditions = {each["type"]: each for each in json.loads(snapshot.status).get("conditions", [])}
    status: Json = {"observedGeneration": snapshot.generation} if "Ready" in values else {}
    said = ({"reason": cause.reason} | status).items()
    if all(said <= conditions.get(kind, {}).items() for kind in values):
        return
    facts = {
        "reason": cause.reason,
        "message": cause.message,
        "observedGeneration": snapshot.generation,
        "lastTransitionTime": format_time(now - now % SECOND),
    }
    conditions |= {kind: {"type": kind, "status": holds} | facts for kind, holds in values.items()}
    patch = {
        "metadata": {"resourceVersion": str(snapshot.version)},
        "status": status | {"conditions": list(conditions.values())},
    }
    await _patch_status(client, patch)
    client.announce(Event("Warning", cause.reason, cause.message))
