"""Telling when the cache may lack a Job or pod that matters. Pure."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from periodicjob.api.names import job_name
from periodicjob.api.status import ScheduleState, Trigger
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.views import JobView
from periodicjob.controller.resource.owned_jobs import OwnedJobs
from periodicjob.controller.resource.reservations import UnconfirmedStarts
from periodicjob.runs.rules import Rules
from periodicjob.runs.upcoming import due_times

CRON_JOB_LAG = 5 * SECOND
"""How long the CronJob controller gets to act on a slot before we judge what it did."""


def cron_jobs_done_through(last_schedule_times: Sequence[int], now: int, *, wait: bool) -> int:
    """Return the due time up to which the CronJob controller has dealt with every slot, or 0.

    With `wait`, a slot that has only just run is left out, since the watch often shows a Job a
    moment after its CronJob.
    """
    last = max(last_schedule_times, default=0)
    return last - CRON_JOB_LAG if wait and last > now - CRON_JOB_LAG else last


def lacks_a_job(
    state: ScheduleState,
    rules: Rules,
    owned: OwnedJobs,
    *,
    unconfirmed_starts: UnconfirmedStarts | None,
    cron_jobs_through: int,
    excused: Collection[str] = (),
) -> bool:
    """Return whether the cache has no Job for some run that has started, or may have.

    `excused` has the ids of the active runs that are already known to have lost theirs.
    """
    active = state.record.active
    through = max(cron_jobs_through, unconfirmed_starts.through if unconfirmed_starts else 0)
    if not (active or through):
        return False
    jobs = owned.not_held()
    missing = (r for r in active if job_name(r) not in jobs and (r.job or unconfirmed_starts))
    if any(run.id not in excused for run in missing):
        return True
    if through and rules.spec.after_finish is not None:
        return True  # Its slots can't be listed, since each depends on the run before it.
    seen = {job.due for job in jobs.values() if owned.has_own_name(job)}
    seen -= {job.due for job in jobs.values() if owned.is_prepared(job)}
    dues = takewhile(lambda due: due <= through, due_times(state, rules))
    return any(due not in seen for due in dues)


def depends_on_pods(state: ScheduleState, owned: OwnedJobs, *, has_unseen_starts: bool) -> bool:
    """Return whether a pod that the cache lacks would change what is concluded about a run."""
    if not any(job.failure or job.deleted or job.prepared for job in owned.objects.jobs.values()):
        return False
    active, pods = {job_name(run) for run in state.record.active}, owned.pods_by_owner()
    waiting = {job_name(run) for run in state.position.waiting}
    return any(
        (job.failure and job.uid not in pods and not job.deleted)
        or (job.deleted and not job.ended and job.name in active)
        or (job.prepared and has_unseen_starts)
        for job in owned.not_held().values()
        if job.name in active or job.name in waiting or not job.ended or _is_ahead(job, state)
    )


def _is_ahead(job: JobView, state: ScheduleState) -> bool:
    """Return whether a Job is for a slot that the cursor has yet to reach."""
    is_slot = job.trigger in (None, Trigger.SCHEDULE) and (job.attempt or 1) == 1
    return is_slot and (job.due or 0) > state.position.cursor
