"""Making sure that the schedule state has every run that has started, even after a gap.

That the cache lacks a Job proves nothing: its watch may lag, and the Job may have run and been
deleted while nobody watched. So before a run is started again or counted as not run, the Jobs are
listed, and then their history is replayed. A run that still can't be accounted for is Lost.
"""

import asyncio
from functools import partial
from typing import NamedTuple

from periodicjob.api.ledger import Ledger, Reserved
from periodicjob.api.names import job_name
from periodicjob.api.spec import Engine
from periodicjob.api.status import Result, Run, Trigger
from periodicjob.controller.cache.job_history import Replay
from periodicjob.controller.cache.objects import OwnedObjects
from periodicjob.controller.cache.views import CronJobView, JobView, PodView
from periodicjob.controller.causes import Cause, set_cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.jobs import held
from periodicjob.controller.jobs.gaps import (
    CRON_JOB_LAG,
    cron_jobs_done_through,
    depends_on_pods,
    lacks_a_job,
)
from periodicjob.controller.jobs.observe import (
    adopt_job,
    end_job_attempt,
    manual_run_of,
    observe_jobs,
    run_of,
)
from periodicjob.controller.jobs.tracking import first_given_up, live_pods
from periodicjob.kube.errors import NO_ANSWER, ApiError
from periodicjob.kube.kinds import CRON_JOB, JOB, POD
from periodicjob.runs.attempts import lose_runs, lose_unreserved
from periodicjob.runs.transitions import (
    NoRunReason,
    count_passed_slots,
    enqueue_slots,
)
from periodicjob.runs.upcoming import is_any_due

_NO_TRACE = Cause(*NoRunReason.UNKNOWN.value[1:])


class _HistorySearch(NamedTuple):
    """What a search for missing Jobs has left open."""

    no_job_means: NoRunReason = NoRunReason.OUTAGE
    """How to count a slot that has no Job. Without the whole history, it may have run."""
    lost_through: int = 0
    """If this is set, any run that was due up to then may have started and left no trace."""


async def sync_jobs(ctx: ReconcileContext) -> None:
    """Put in the schedule state every run that had started when this was called, or mark it Lost.

    It changes held Jobs so that late requests fail, and may create and delete one as a probe.
    """
    await _confirm_releases(ctx)
    starts = ctx.reservations.unconfirmed_starts
    cron_through = cron_jobs_done_through(_last_schedule_times(ctx), ctx.now(), wait=not starts)

    # Fill the cache, going further only while something is still missing.
    since = starts.noticed_at if starts and not cron_through else _loop_time()
    if has_gap := _lacks_a_job(ctx, cron_through):
        await ctx.client.relist(JOB)
        has_gap = _lacks_a_job(ctx, cron_through)
    search = await _search_history(ctx, since) if has_gap else _HistorySearch()
    has_unseen_starts = has_gap and bool(starts or cron_through)
    if depends_on_pods(ctx.state, ctx.jobs, has_unseen_starts=has_unseen_starts):
        await ctx.client.relist(POD)

    # Take in what it shows, and count what it does not.
    unexpected = observe_jobs(ctx, search.no_job_means)
    if has_gap:
        _end_runs_without_job(ctx, unstarted_too=bool(search.lost_through))
        _count_cron_job_slots(ctx, cron_through, search.no_job_means)
    if search.lost_through:
        lose_unreserved(ctx.state, ctx.rules, search.lost_through)
    for pods in _pods_without_job(ctx).values():
        ctx.requeue.at(first_given_up(pods))
    ctx.reservations.confirm_starts()
    ctx.job_sync.version = max(ctx.job_sync.version, _accounted_version(ctx))
    for job in unexpected:
        await _count_unexpected_job(ctx, job)


async def _confirm_releases(ctx: ReconcileContext) -> None:
    """Find out which unconfirmed reservations were started. One that left no trace is Lost."""
    reservations, objects, since = ctx.reservations, ctx.objects, _loop_time()
    deleted = []
    for each in reservations.unconfirmed_releases:
        if not ctx.jobs.has_begun(each.run):
            job_exists = await held.fence(ctx, each)
            if not job_exists:
                deleted.append(each)
    if not all(_final_view(objects, each) for each in deleted):
        await _replay(ctx, ctx.job_sync.version, since)
    for each in deleted:
        job = _final_view(objects, each)
        # History shows that a prewarmed Job existed, but not whether its pod passed the gate.
        if job is None or (not job.hold_token and job.is_unstarted(ctx.jobs.pods_of(job))):
            _mark_reserved_run_lost(ctx, each)
            objects.jobs.pop(each.uid, None)
    reservations.confirm_releases()


def _final_view(objects: OwnedObjects, reserved: Reserved) -> JobView | None:
    """Return a reserved Job as it was when it ended or was deleted, if the cache has seen that."""
    job = objects.jobs.get(reserved.uid)
    return job if job and (job.deleted or job.ended) else None


def _mark_reserved_run_lost(ctx: ReconcileContext, reserved: Reserved) -> None:
    state, rules, now = ctx.state, ctx.rules, ctx.now()
    enqueue_slots(state, rules, reserved.slot or 0)
    waiting = [run for run in state.position.waiting if job_name(run) == reserved.run]
    lose_runs(state, rules, waiting, now)
    for run in [run for run in state.record.active if job_name(run) == reserved.run]:
        _end_as_lost(ctx, run, now)


def _end_as_lost(ctx: ReconcileContext, run: Run, now: int) -> None:
    set_cause(run, _NO_TRACE)
    end_job_attempt(ctx, run, Result.LOST, now)


def _lacks_a_job(ctx: ReconcileContext, cron_through: int) -> bool:
    return lacks_a_job(
        ctx.state,
        ctx.rules,
        ctx.jobs,
        unconfirmed_starts=ctx.reservations.unconfirmed_starts,
        cron_jobs_through=cron_through,
        excused=_pods_without_job(ctx),
    )


async def _search_history(ctx: ReconcileContext, since: float) -> _HistorySearch:
    """Replay the history of Jobs into the cache, and return what that could not settle."""
    starts = ctx.reservations.unconfirmed_starts
    replay = await _replay(ctx, ctx.job_sync.version, since)
    if replay is Replay.COMPLETE:
        return _HistorySearch()
    if not starts:
        return _HistorySearch(NoRunReason.UNKNOWN)
    if starts.after_version:
        if replay is Replay.EXPIRED:
            replay = await _replay(ctx, starts.after_version, since)
        # Unproven is enough: if we are refused a Job, so was the CronJob that we just suspended.
        return _HistorySearch(
            NoRunReason.UNKNOWN, starts.through if replay is Replay.EXPIRED else 0
        )
    if replay is Replay.UNPROVEN and _cron_jobs_are_active(ctx.ledger):
        raise ApiError(NO_ANSWER, "no Job can be made, to find out what its CronJob ran")
    return _HistorySearch(NoRunReason.UNKNOWN, starts.through)


async def _replay(ctx: ReconcileContext, version: int, since: float) -> Replay:
    probe = partial(held.probe_job_watch, ctx)
    return await ctx.services.job_history.replay(ctx.identity.namespace, version, since, probe)


def _loop_time() -> float:
    return asyncio.get_running_loop().time()


def _end_runs_without_job(ctx: ReconcileContext, *, unstarted_too: bool) -> None:
    """End as Lost the active runs whose Jobs have left no trace, unless a pod is still alive."""
    jobs, now = ctx.jobs.not_held(), ctx.now()
    active = ctx.state.record.active
    vanished = [run for run in active if job_name(run) not in jobs and (run.job or unstarted_too)]
    alive = tuple(run.id for run in vanished if _live_pods_of(run, ctx.objects, now))
    ctx.job_sync.runs_without_job = alive
    for run in vanished:
        if run.id not in alive:
            _end_as_lost(ctx, run, now)


def _pods_without_job(ctx: ReconcileContext) -> dict[str, list[PodView]]:
    """Return, by run, the live pods of the runs that are known to have lost their Jobs."""
    runs = (run for run in ctx.state.record.active if run.id in ctx.job_sync.runs_without_job)
    return {run.id: pods for run in runs if (pods := _live_pods_of(run, ctx.objects, ctx.now()))}


def _live_pods_of(run: Run, objects: OwnedObjects, now: int) -> list[PodView]:
    return live_pods((pod for pod in objects.pods.values() if pod.name == run.pod), now)


def _cron_jobs_are_active(ledger: Ledger) -> bool:
    return ledger.active_engine is Engine.CRON_JOB


def _last_schedule_times(ctx: ReconcileContext) -> list[int]:
    cron_jobs = ctx.children.all(CronJobView, CRON_JOB) if _cron_jobs_are_active(ctx.ledger) else []
    return [each.last_schedule_time for each in cron_jobs if each.last_schedule_time]


def _count_cron_job_slots(ctx: ReconcileContext, through: int, reason: NoRunReason) -> None:
    """Count the slots that the CronJob controller has dealt with, and that have no Job."""
    if through:
        count_passed_slots(ctx.state, ctx.rules, through - 1, reason)
        # A slot that is a CronJob's lastScheduleTime has had a Job, whatever history says.
        last = NoRunReason.UNKNOWN if through in _last_schedule_times(ctx) else reason
        count_passed_slots(ctx.state, ctx.rules, through, last)


def _accounted_version(ctx: ReconcileContext) -> int:
    """Return the resourceVersion up to which no later replay needs the history of Jobs."""
    informer = ctx.services.objects.informer(JOB, ctx.identity.namespace)
    # The CronJob controller may have run a slot while the watch was broken, and not said so yet.
    has_gap = int(informer.listed_version) > ctx.job_sync.version and _cron_jobs_are_active(
        ctx.ledger
    )
    if has_gap and is_any_due(ctx.state, ctx.rules, ctx.now() + CRON_JOB_LAG):
        return 0
    # A run lasts until the pods of its deleted Job have shut down.
    active = {job_name(run) for run in ctx.state.record.active}
    deleted = (job for job in ctx.objects.jobs.values() if job.deleted and job.name in active)
    return min([int(informer.version), *(job.version - 1 for job in deleted)])


async def _count_unexpected_job(ctx: ReconcileContext, job: JobView) -> None:
    """Make an active run of an unfinished Job of ours that is not for any slot ahead."""
    if not (live := await ctx.client.reread_job(job.name, job.uid)) or live.ended:
        return
    run = run_of(job, ctx.jobs, ctx.rules)
    is_scheduling = ctx.snapshot.writer is not None and not ctx.ledger.awaits_cron_job
    ran_before = job.trigger or any(each.job == job.name for each in ctx.state.record.history)
    if is_scheduling and ran_before and (job.run_id or run.trigger is not Trigger.MANUAL):
        # Its run has been counted, so somebody has created the Job again under its old name.
        run = manual_run_of(job, run.scheduled_time)
    adopt_job(ctx, run, job, NoRunReason.OUTAGE)
    ctx.requeue.immediately()
