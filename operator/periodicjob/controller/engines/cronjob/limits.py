"""What Kubernetes' CronJob controller would do with a schedule, and where that is wrong. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from periodicjob.api.spec import Policy
from periodicjob.api.status import Record, Run, ScheduleState
from periodicjob.api.times import SECOND
from periodicjob.controller.cache.objects import OwnedObjects
from periodicjob.controller.cache.views import CronJobView, JobView
from periodicjob.controller.engines.base import HandOverReason
from periodicjob.controller.jobs.gaps import CRON_JOB_LAG
from periodicjob.runs.decide import advance
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import BEHIND_BACKFILL, next_due, startable_runs
from periodicjob.runs.upcoming import is_any_due, is_slot_of
from periodicjob.schedule.timetable import Timetable

SETTLE = 1500
"""How long a sync may take that the CronJob controller began before it saw a suspension."""
STEP_IN = 10 * SECOND
"""The operator takes the schedule this long before a run that a CronJob would get wrong."""
_REQUEST_LIFE = 60 * SECOND
"""After this long, the API server gives up on a request."""


def cron_job_can_start(state: ScheduleState, timetable: Timetable, run: Run) -> bool:
    """Return whether the CronJobs can be left to start this waiting run."""
    slot, position = run.scheduled_time, state.position
    # They start the newest slot, and after an edit that may be one that must never run.
    return is_slot_of(timetable, run) and timetable.count(slot, position.cursor) == sum(
        each.scheduled_time > slot and is_slot_of(timetable, each) for each in position.waiting
    )


def first_cron_job_due(state: ScheduleState, rules: Rules) -> int | None:
    """Return the due time of the next run that the CronJobs would start."""
    runs = (run for run in startable_runs(state) if cron_job_can_start(state, rules.timetable, run))
    return min((run.due_time for run in runs), default=None) or next_due(state, rules)


def would_count_a_slot(state: ScheduleState, rules: Rules, now: int) -> bool:
    """Return whether bringing the state up to now would count a slot as skipped or missed."""
    if not is_any_due(state, rules, now):
        return False
    trial = state.model_copy(deep=True)
    advance(trial, rules, now)
    return trial.record.totals != state.record.totals


class OperatorNeed(NamedTuple):
    """Why the operator must have the schedule now, if it must, and when that may change."""

    reason: HandOverReason | None
    changes_at: int | None = None


def operator_need(
    state: ScheduleState,
    rules: Rules,
    active_jobs: Sequence[JobView],
    now: int,
    *,
    ejecting_until: int = 0,
) -> OperatorNeed:
    """Return whether a run is near that the CronJob controller would get wrong.

    `active_jobs` are those that a CronJob would be given. Until `ejecting_until`, a slot that is
    due during a run is left to the CronJob all the same.
    """
    waiting = startable_runs(state)
    other_runs = [run for run in waiting if not cron_job_can_start(state, rules.timetable, run)]
    steps = [(run.due_time - STEP_IN, HandOverReason.RUN_OUTSIDE_CRON) for run in other_runs]
    if rules.policy is Policy.FORBID and state.record.active and now >= ejecting_until:
        # The controller starts a slot as soon as the Job in its way is deleted or has failed,
        # while that Job's pod is still shutting down.
        due = first_cron_job_due(state, rules)
        steps += [(due - STEP_IN, HandOverReason.SLOT_DURING_RUN)] if due else []
    # A CronJob would delete a Job that is kept to stop a late request for the same run.
    kept_until = [job.created + _REQUEST_LIFE for job in active_jobs if job.keep]
    times = (*(time for time, _ in steps), *kept_until, ejecting_until)
    changes_at = min((time for time in times if time > now), default=None)
    # A CronJob starts only the newest of several slots that are owed from a hand-over.
    owed = sum(run.due_time <= now and bool(run.owed) for run in waiting)
    if any(run.reason == BEHIND_BACKFILL for run in waiting):
        return OperatorNeed(HandOverReason.BACKFILL, changes_at)
    if owed > 1 or max(kept_until, default=0) > now:
        return OperatorNeed(HandOverReason.RUN_OUTSIDE_CRON, changes_at)
    return OperatorNeed(next((why for time, why in steps if time <= now), None), changes_at)


class ResumePoint(NamedTuple):
    """Where a CronJob is to continue, so that it starts every slot that is left and no other."""

    last_schedule_time: int
    is_far_from_slots: bool
    """No slot is near, so a new CronJob is right whenever it is created, and by whatever clock."""


def resume_point(state: ScheduleState, rules: Rules, now: int) -> ResumePoint:
    """Return the lastScheduleTime for a CronJob, whose controller runs the newest slot after it."""
    timetable, first = rules.timetable, first_cron_job_due(state, rules)
    recent = timetable.last(1, now - timetable.jitter - CRON_JOB_LAG, state.position.cursor)
    time = max([now, *(slot + timetable.delay(slot) for slot in recent)])
    time = min(time, first - SECOND) if first else time
    is_far = not recent and (first is None or first > now + 30 * SECOND)
    return ResumePoint(time - time % SECOND, is_far)


def unrecorded_starts_through(cron_jobs: Sequence[CronJobView], wanted: int, now: int) -> int:
    """Return the latest due time of a slot that suspended CronJobs may have started unrecorded.

    The controller records each start at once, so that can only be one just before a suspension or
    a deletion. `wanted` is how many CronJobs there should be.
    """
    through = now + SETTLE
    if cron_jobs and len(cron_jobs) == wanted and all(each.suspended_at for each in cron_jobs):
        through = max(each.suspended_at or 0 for each in cron_jobs) + SECOND + SETTLE
    return max([through, *(each.last_schedule_time or 0 for each in cron_jobs)])


def stranded_jobs(objects: OwnedObjects, record: Record) -> set[str]:
    """Return the uids of the Jobs whose runs are over, and that Kubernetes still counts as active.

    Their pods are on a node that has failed.
    """
    active = {run.job for run in record.active}
    ended = (job for job in objects.jobs.values() if job.ended and not job.final)
    with_pods = {pod.owner for pod in objects.pods.values() if not (pod.ended or pod.deleted)}
    return {job.uid for job in ended if job.name not in active and job.uid in with_pods}
