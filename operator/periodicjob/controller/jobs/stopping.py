"""Stopping a run that is replaced by a newer one, or is past its pendingTimeout."""

from periodicjob.api.status import Result
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.views import JobView, PodView
from periodicjob.controller.causes import Cause, set_cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.jobs.deleting import DELETIONS_AT_ONCE, delete_job
from periodicjob.controller.jobs.observe import end_job_attempt, update_active_runs
from periodicjob.controller.jobs.tracking import REPLACED, first_given_up, live_pods
from periodicjob.controller.resource.owned_jobs import OwnedJobs
from periodicjob.kube.kinds import JOB, POD
from periodicjob.runs.decide import Stop

_NEVER_STARTED = Cause("PendingTimeout", "no container had started within pendingTimeout")


async def settle_stops(ctx: ReconcileContext, stops: list[Stop]) -> list[Stop]:
    """Read these runs' Jobs or pods again, and return the stops that still need a Job deleted.

    A run with no Job ends at once, and so may one that turns out to have finished. This deals with
    a limited number of stops, and leaves the rest to a later reconcile.
    """
    if not (stops := stops[:DELETIONS_AT_ONCE]):
        return []
    for stop in stops:
        if not stop.run.job:
            _end_run(ctx, stop, [])
    # A run may have started, or ended, a moment ago.
    results = {stop.result for stop in stops if _job_to_delete(stop, ctx.jobs)}
    for result, kind in (Result.FAILED, POD), (Result.REPLACED, JOB):
        if result in results:
            await ctx.client.relist(kind)
    stops = [stop for stop in stops if not await _may_have_ended_unseen(ctx, stop)]
    update_active_runs(ctx)
    to_delete = [stop for stop in stops if _job_to_delete(stop, ctx.jobs)]
    if not to_delete:
        # Only then, or this would cut short the back-off after a deletion that is refused.
        ctx.requeue.after(SECOND)
    return to_delete


async def stop_runs(ctx: ReconcileContext, stops: list[Stop]) -> None:
    """Delete the Jobs of these confirmed stops, and end their runs.

    The working status must have been stored, or a successor could not tell why a Job has gone.
    """
    for stop in stops:
        if job := _job_to_delete(stop, ctx.jobs):
            pods = ctx.jobs.pods_of(job)
            await delete_job(ctx.client, job, _cause_of(stop, pods).message)
            _end_run(ctx, stop, pods)


def _job_to_delete(stop: Stop, owned: OwnedJobs) -> JobView | None:
    """Return the run's Job, unless the run has ended or no longer needs to be stopped."""
    run = stop.run
    if run.completion_time or run.is_retrying or not (job := owned.not_held().get(run.job or "")):
        return None
    # A pending run whose Job has been deleted ends by itself, when its pods have gone.
    if stop.result is Result.FAILED and (job.deleted or run.result is Result.RUNNING):
        return None
    return job


async def _may_have_ended_unseen(ctx: ReconcileContext, stop: Stop) -> bool:
    """Return whether a pending run's Job has gone, and the watch has yet to show how it ended.

    Its TTL may have passed after a success, which must not be counted as a failure and retried.
    """
    job = _job_to_delete(stop, ctx.jobs) if stop.result is Result.FAILED else None
    return job is not None and not await ctx.client.reread_job(job.name, job.uid)


def _cause_of(stop: Stop, pods: list[PodView]) -> Cause:
    if stop.result is Result.REPLACED:
        return REPLACED
    awaited = [pod.waits_for for pod in pods if pod.waits_for]
    return Cause(_NEVER_STARTED.reason, ": ".join([_NEVER_STARTED.message, *awaited[-1:]]))


def _end_run(ctx: ReconcileContext, stop: Stop, pods: list[PodView]) -> None:
    """Give a stopped run its cause, and end it unless the next run has to wait for its pods."""
    if stop.result is Result.REPLACED or not stop.run.reason:
        set_cause(stop.run, _cause_of(stop, pods))
    # A pod can start in the moment in which it is given up, and would overlap the next run.
    alive = live_pods(pods, ctx.now())
    if alive and not (ctx.rules.replaces or ctx.rules.allows_overlap):
        ctx.requeue.at(first_given_up(alive))
    else:
        end_job_attempt(ctx, stop.run, stop.result, ctx.now())
