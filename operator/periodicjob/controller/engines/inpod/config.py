"""The timer config, which tells the timers their schedule through the resource's ConfigMap."""

from periodicjob.api.ledger import Served, Timers
from periodicjob.api.spec import InPod, Spec
from periodicjob.api.status import Trigger
from periodicjob.api.timers import TimerConfig, TimerRequest
from periodicjob.controller.cache.views import LeaseView
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.inpod.requested import counted_serial
from periodicjob.kube.kinds import LEASE
from periodicjob.manifests.children import written


def in_pod_settings(spec: Spec) -> InPod:
    """Return the spec's inPod field, or its defaults."""
    return spec.in_pod or InPod()


def config_to_publish(ctx: ReconcileContext) -> TimerConfig | None:
    """Return the config for the ConfigMap, or None if there are no timers to read it."""
    timers = ctx.ledger.timers
    is_read = timers and (timers.start or ctx.children.get(LeaseView, LEASE))
    return timer_config(ctx, timers) if timers and is_read else None


def timer_config(ctx: ReconcileContext, timers: Timers) -> TimerConfig:
    """Return the config that follows from the spec in force and the ledger."""
    spec, own = written(ctx.rules.spec), ctx.rules.spec
    spec.pop("jobTemplate", None)
    return TimerConfig(
        name=ctx.identity.name,
        uid=ctx.identity.uid,
        created=ctx.identity.created,
        jitter_seed=ctx.services.installation.jitter_seed,
        spec=spec,
        since=timers.since,
        previous=timers.previous,
        term=timers.term,
        start=timers.start if timers.seeded else None,
        every_replica=timers.every_replica,
        fence=timers.fence,
        retire=timers.retire,
        triggers=[run.model_copy(update={"trigger": Trigger.MANUAL}) for run in timers.triggers],
        requests={each.name: _for_timers(ctx, each) for each in ctx.served if each.runs} or None,
        last_trigger=ctx.ledger.last_trigger_time or 0,
        counted=counted_serial(timers) if own.on_success or own.on_failure else None,
        last_success=timers.last_success if own.last_success_env else None,
        report_leases=timers.report_leases,
    )


def _for_timers(ctx: ReconcileContext, served: Served) -> TimerRequest:
    request, runs = ctx.live_request(served), [run.id for run in served.runs]
    if request is None:
        return TimerRequest(runs=runs, cancelled=True)
    return TimerRequest(runs=runs, backfill=served.is_backfill, **dict(request.inputs()))
