"""Putting a valid spec in force, and keeping a copy of it in the resource's ConfigMap."""

from periodicjob.api import names
from periodicjob.api.ledger import Accepted
from periodicjob.api.spec import Spec
from periodicjob.api.times import SECOND
from periodicjob.controller.adoption import namesake
from periodicjob.controller.adoption.orphans import reclaim_orphans
from periodicjob.controller.cache.views import ChildView
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.base import HandOverReason
from periodicjob.controller.engines.inpod.config import config_to_publish
from periodicjob.controller.handover import Engines
from periodicjob.controller.jobs.recovery import sync_jobs
from periodicjob.controller.resource.children import Children
from periodicjob.controller.resource.state import AcceptedSpec
from periodicjob.kube.kinds import CONFIG_MAP, CRON_JOB
from periodicjob.manifests.children import config_map
from periodicjob.runs.transitions import initial_state, start_suspended

_RECHECK_PROBLEM = 5 * SECOND


async def confirm_no_newer_spec_is_kept(ctx: ReconcileContext) -> None:
    """Raise Outdated if a new leader's cache is behind. It would overwrite the ConfigMap's spec."""
    if ctx.children.get(ChildView, CONFIG_MAP):
        await ctx.client.confirm_current(ctx.snapshot)


async def accept_first_spec(ctx: ReconcileContext, engines: Engines, new: AcceptedSpec) -> None:
    """Put a spec in force where there is none: the resource is new, or its last spec is lost."""
    is_new, spec = not ctx.ledger.accepted, new.rules.spec
    await ctx.children.attempt(reclaim_orphans(ctx))
    if not is_new:
        since = _put_in_force(ctx, engines, new)
        await engines.active(ctx.ledger).replace_lost_spec(ctx, since)
        return
    if _has_lost_its_status(ctx.children):
        ctx.reservations.suspect_starts(ctx.now())
    ctx.ledger.awaits_cron_job = await namesake.must_be_awaited(ctx.client, ctx.snapshot)
    await apply_config_map(ctx, spec)
    since = _put_in_force(ctx, engines, new)
    if ctx.snapshot.generation == 1:
        since = namesake.adopted_through(ctx.snapshot) or ctx.identity.created
    ctx.working.state = initial_state(new.rules, since)
    if spec.suspend:
        start_suspended(ctx.state)
    await sync_jobs(ctx)


async def accept_edit(ctx: ReconcileContext, engines: Engines, new: AcceptedSpec) -> None:
    """Replace the spec in force. This writes the ConfigMap, so status must have been stored."""
    old = ctx.rules
    # Whichever of the two the status names after a crash, its text will be there. A refusal does
    # not hold up the edit: it shows in Ready, and `replace_lost_spec` makes up for a missing text.
    await apply_config_map(ctx, old.spec, new.rules.spec)
    # A CronJob would run a past slot of the new schedule, so it stops under the old one.
    await engines.stop_inactive(ctx)
    await engines.hand_over(ctx, HandOverReason.SPEC_EDITED)
    since = _put_in_force(ctx, engines, new)
    engines.active(ctx.ledger).apply_edit(ctx, old, since)


def _put_in_force(ctx: ReconcileContext, engines: Engines, new: AcceptedSpec) -> int:
    """Make a spec the one in force, drop the last one's reservations, and return the time."""
    spec_state, now = ctx.spec_state, ctx.now()
    spec_state.accepted, spec_state.checked_generation = new, ctx.snapshot.generation
    spec_state.recheck_at = now + _RECHECK_PROBLEM if spec_state.problem else None
    ctx.requeue.at(spec_state.recheck_at)
    ctx.reservations.revoke()
    ctx.reservations.replace_all(())
    for engine in engines:
        engine.forget_spec()
    ctx.ledger.accepted = Accepted(digest=new.digest, engine=new.plan.engine, since=now)
    text = f"generation {ctx.snapshot.generation} runs on the {new.plan.engine} engine"
    ctx.client.log("SpecAccepted", text, engine=new.plan.engine)
    return now


async def apply_config_map(ctx: ReconcileContext, *specs: Spec) -> Cause | None:
    """Write these specs and the timer config to the ConfigMap. Return the cause of a refusal."""
    body, record = config_map(ctx.identity, specs, config_to_publish(ctx)), ctx.state.record
    if not (record.history or record.active or ctx.reservations.listed or ctx.ledger.timers):
        stored = ctx.children.get(ChildView, CONFIG_MAP)
        if stored is None or stored.unused:
            body["metadata"]["labels"][names.UNUSED_LABEL] = "true"
    return await ctx.children.attempt(ctx.children.ensure(body))


def _has_lost_its_status(children: Children) -> bool:
    """Return whether the children show that slots may have run, although status does not."""
    stored = children.get(ChildView, CONFIG_MAP)
    return bool((stored and not stored.unused) or children.all(ChildView, CRON_JOB))
