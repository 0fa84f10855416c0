"""Making a run's pod ahead of time, behind a scheduling gate that is lifted when it is due."""

import math

from periodicjob.api.spec import Spec
from periodicjob.api.status import Run, ScheduleState
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.views import JobView, PodView
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.resource.client import ResourceClient
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import JOB, POD
from periodicjob.manifests.jobs import GATE, time_limit
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import next_slot, waiting_slots
from periodicjob.runs.upcoming import are_slots_held_up


def runs_to_prewarm(state: ScheduleState, rules: Rules, now: int) -> tuple[list[Run], int | None]:
    """Return the runs that should have a gated pod by now, and when the next one should."""
    lead = rules.spec.prewarm
    if not lead or are_slots_held_up(state, rules):
        return [], None
    slot = next_slot(state, rules)
    runs = [*waiting_slots(state)[:1], *([] if slot is None else [rules.slot_run(slot)])]
    later = min((run.due_time - lead for run in runs if run.due_time - lead > now), default=None)
    return [run for run in runs if run.due_time - lead <= now], later


async def lift_gates(ctx: ReconcileContext, job: JobView) -> None:
    """Let the scheduler have a Job's pods. For one that has just changed, requeue instead."""
    for pod in ctx.jobs.pods_of(job):
        if pod.gated and not pod.is_deleting:
            try:
                await _lift_gate(ctx.client, pod)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                await ctx.client.relist(POD)
                ctx.requeue.after(SECOND // 10)


async def _lift_gate(client: ResourceClient, pod: PodView) -> None:
    # This kind of patch can name one gate, and leave those of others alone.
    gates = [{"name": GATE, "$patch": "delete"}]
    patch = {"metadata": {"resourceVersion": str(pod.version)}, "spec": {"schedulingGates": gates}}
    namespace = client.namespace
    await client.api.patch(POD, namespace, pod.name, patch, strategic=True, metadata_only=True)
    pod.gated = False


async def complete_prewarmed_starts(ctx: ReconcileContext) -> None:
    """Lift the gates of the active runs' pods, and give their Jobs their time limits."""
    if not any(job.gated for job in ctx.objects.jobs.values()):
        return
    jobs = ctx.jobs.not_held()
    for run in ctx.state.record.active:
        job = jobs.get(run.job or "")
        if job and job.gated and not (job.ended or job.deleted):
            # Pods that the Job makes later, for its retries, are created with the gate too.
            await lift_gates(ctx, job)
            await _set_time_limit(ctx.client, ctx.rules.spec, run, job)


async def _set_time_limit(client: ResourceClient, spec: Spec, run: Run, job: JobView) -> None:
    """Set a prewarmed Job's activeDeadlineSeconds, lengthened by the time that it waited."""
    limit = time_limit(spec)
    if limit and not job.deadline and job.start_time and run.start_time:
        early = max(0, math.ceil((run.start_time - job.start_time) / SECOND))
        await client.patch(JOB, job.name, {"spec": {"activeDeadlineSeconds": limit + early}})
