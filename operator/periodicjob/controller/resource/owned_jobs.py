"""Telling which of the Jobs with a PeriodicJob's label are its own. Nothing here changes state."""

from dataclasses import dataclass
from itertools import chain

from periodicjob.api import names
from periodicjob.api.resource import Identity
from periodicjob.api.status import Record, ScheduleState, Trigger
from periodicjob.controller.cache.objects import OwnedObjects
from periodicjob.controller.cache.views import CronJobView, JobView, PodView
from periodicjob.schedule.weeks import MAX_CRON_JOBS


@dataclass(slots=True)
class OwnedJobs:
    """Lookups in the cache as it is at each call. A label proves nothing: it can be copied."""

    identity: Identity
    objects: OwnedObjects
    state: ScheduleState

    @property
    def record(self) -> Record:
        return self.state.record

    def owner_uids(self) -> set[str]:
        """Return the uids of the PeriodicJob and its CronJobs, which are what owns our Jobs."""
        return {self.identity.uid} | {
            child.uid
            for child in self.objects.children.values()
            if isinstance(child, CronJobView) and child.owner == self.identity.uid
        }

    def not_held(self) -> dict[str, JobView]:
        """Return by name our Jobs that are not held, including finished and deleted ones."""
        owners, known = self.owner_uids(), {run.job for run in self.record.active}
        ours = (
            job
            for job in self.objects.jobs.values()
            if (job.owner in owners or job.name in known) and not job.hold_token
        )
        return {job.name: job for job in sorted(ours, key=lambda job: job.version)}

    def prepared(self) -> dict[str, JobView]:
        """Return by name the existing Jobs that we made ahead of time and have not started."""
        jobs = (job for job in self.objects.jobs.values() if job.prepared and not job.deleted)
        return {job.name: job for job in jobs if self.is_prepared(job)}

    def is_prepared(self, job: JobView) -> bool:
        """Return whether we made the Job, held or prewarmed, for a run that has not started."""
        if not (job.prepared and job.owner == self.identity.uid):
            return False
        if job.hold_token:
            return True
        # People rerun a finished Job by copying it, or creating it again, annotations and all.
        is_first = self.has_own_name(job) and not self.has_begun(job.name)
        return is_first and job.is_unstarted(self.pods_of(job))

    def has_begun(self, job_name: str) -> bool:
        """Return whether an active or recent run has had a Job of this name."""
        runs = (*self.record.active, *self.state.position.waiting, *self.record.history)
        return any(run.job == job_name for run in runs)

    def has_own_name(self, job: JobView) -> bool:
        """Return whether the Job is named after the run in its annotations, as a copy is not."""
        name, due = self.identity.name, job.due
        if due is None:
            return False
        if job.run_id:
            return job.name == names.attempt_name(job.run_id, job.attempt or 1)
        instant = job.scheduled or due if job.trigger is Trigger.SCHEDULE else due
        if job.trigger and job.name == names.run_id(name, instant, job.trigger):
            return True
        parents = (names.cron_job_name(name, index) for index in range(MAX_CRON_JOBS))
        return any(job.name == names.native_run_id(each, due) for each in chain([name], parents))

    def pods_of(self, job: JobView) -> list[PodView]:
        """Return the pods of one Job, oldest first."""
        return sorted((pod for pod in self.objects.pods.values() if pod.owner == job.uid), key=_age)

    def pods_by_owner(self) -> dict[str, list[PodView]]:
        """Return all pods by the uid of their owner, oldest first."""
        pods: dict[str, list[PodView]] = {}
        for pod in sorted(self.objects.pods.values(), key=_age):
            pods.setdefault(pod.owner, []).append(pod)
        return pods


def _age(pod: PodView) -> tuple[int, int]:
    return pod.created, pod.version
