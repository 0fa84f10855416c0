"""Passing on what has happened: results to the served requests, and events to the outbox.

An event enters the outbox in the same status write that counts it, so it is there exactly once.
"""

import itertools

from periodicjob.api import names
from periodicjob.api.ledger import Addressee, DroppedFollowUp, Outgoing, Served
from periodicjob.api.request import Origin, Source
from periodicjob.api.status import Run
from periodicjob.api.times import HOUR
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.telemetry.events import Event
from periodicjob.runs.follow_ups import (
    MAX_WAITING_FOLLOW_UPS,
    health_source,
    run_source,
    targets_of,
)
from periodicjob.runs.requests import note_results, requested_id
from periodicjob.runs.transitions import is_paused

MAX_UNSENT_EVENTS = 200
"""How many events the outbox keeps while their requests can't be made."""
_UNSENT_BEFORE_BACKFILL_WAITS = 50
DROP_SHOWS_FOR = HOUR
"""How long a resource is unhealthy after a follow-up of its own could not be requested."""


def pass_on_outcomes(ctx: ReconcileContext) -> bool:
    """Empty the state's outcomes into the ledger. Return whether anything is waiting for them."""
    outcomes, ctx.state.outcomes, is_awaited = ctx.state.outcomes, [], False
    for run in (each.run for each in outcomes):
        served = next((s for s in ctx.served if requested_id(run, [r.id for r in s.runs])), None)
        if served:
            note_results(served, [run])
        targets = targets_of(run, ctx.rules.spec) if ctx.spec_state.accepted else []
        if targets:
            source = run_source(ctx.identity, run, paused=is_paused(ctx.state.position, ctx.rules))
            _add_to_outbox(ctx, targets, source, _event_id(run), served)
        is_awaited |= bool(served or targets)
    if dropped := ctx.ledger.dropped_follow_up:
        if ctx.now() < dropped.time + DROP_SHOWS_FOR:
            ctx.requeue.at(dropped.time + DROP_SHOWS_FOR)
        else:
            ctx.ledger.dropped_follow_up = None
    return is_awaited


def _event_id(run: Run) -> str:
    """Return what names a run's end, the same for any leader. A Job made again has an old id."""
    return (
        f"{run.id}/{run.trigger}/{run.result}/{'' if run.attempt or run.request else run.due_time}"
    )


def pass_on_unhealthy(ctx: ReconcileContext, cause: Cause) -> None:
    """Ask for the onFailure runs of a resource that has just turned unhealthy."""
    if ctx.spec_state.accepted and (targets := ctx.rules.spec.on_failure):
        source = health_source(ctx.identity, cause.reason, cause.message)
        _add_to_outbox(ctx, targets, source, f"{cause.reason}/{ctx.now()}", None)
        ctx.requeue.immediately()


def _add_to_outbox(
    ctx: ReconcileContext, targets: list[str], source: Source, event_id: str, served: Served | None
) -> None:
    """Put an event in the outbox, for those of the targets that may be asked."""
    chain, addressees = [*(served.chain if served else ()), ctx.identity.name], []
    backfill = bool(served and served.in_backfill_chain)
    for target in targets:
        if target in chain:
            text = f"{target} is not asked to follow, as it is in the chain {' > '.join(chain)}"
            ctx.client.announce(Event("Warning", "FollowUpInChain", text))
        elif _count_unsent(ctx) >= MAX_UNSENT_EVENTS:
            _drop(ctx, f"{target} was not asked to follow: {MAX_UNSENT_EVENTS} events are unsent")
        # A backfill's events are never refused. It waits for room before it starts a run.
        elif not backfill and _is_crowded(ctx, target):
            _drop(ctx, f"{target} was not asked to follow: {_crowded_words(target)}")
        else:
            name = names.request_name(target, f"{ctx.identity.uid}/{event_id}")
            addressees.append(Addressee(target=target, request=name))
    if addressees:
        origin = Origin(chain=chain, source=source, backfill=backfill or None)
        time = source.run.scheduled_time if source.run else ctx.now()
        outgoing = Outgoing(scheduled_time=time, origin=origin, addressees=addressees)
        ctx.ledger.outbox = [*(ctx.ledger.outbox or ()), outgoing]


def _drop(ctx: ReconcileContext, message: str) -> None:
    ctx.ledger.dropped_follow_up = DroppedFollowUp(time=ctx.now(), message=message)
    ctx.client.log("FollowUpDropped", message)


def _count_unsent(ctx: ReconcileContext) -> int:
    return sum(each.origin.source is not None for each in ctx.ledger.outbox or ())


def _is_crowded(ctx: ReconcileContext, target: str) -> bool:
    """Return whether as many follow-ups wait for a target as may."""
    requests = ctx.services.requests.released((ctx.identity.namespace, names.label_value(target)))
    outbox = ctx.ledger.outbox or ()
    if len(requests) + len(outbox) < MAX_WAITING_FOLLOW_UPS:
        return False
    made = (each.status.origin for each in requests if not each.status.active)
    unmade = (each.origin for each in outbox for to in each.addressees if to.target == target)
    waiting = (origin for origin in itertools.chain(unmade, made) if origin and origin.source)
    return next(itertools.islice(waiting, MAX_WAITING_FOLLOW_UPS - 1, None), None) is not None


def _crowded_words(target: str) -> str:
    return f"{MAX_WAITING_FOLLOW_UPS:,} follow-ups are waiting for {target}"


def follow_ups_obstacle(ctx: ReconcileContext) -> Cause | None:
    """Return why a backfill must start no run for now, if its follow-ups would find no room."""
    spec, reason = ctx.rules.spec, "WaitingForFollowUps"
    if _count_unsent(ctx) >= _UNSENT_BEFORE_BACKFILL_WAITS:
        return Cause(reason, "the follow-ups of earlier runs have yet to be requested")
    others = (name for name in (*spec.on_success, *spec.on_failure) if name != ctx.identity.name)
    target = next((name for name in others if _is_crowded(ctx, name)), None)
    return Cause(reason, _crowded_words(target)) if target else None
