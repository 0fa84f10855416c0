"""What decisions need to know of a spec."""

from dataclasses import dataclass

from periodicjob.api import names
from periodicjob.api.resource import Identity
from periodicjob.api.spec import MAX_ACTIVE, Engine, Policy, Spec
from periodicjob.api.status import Run, Trigger
from periodicjob.schedule.timetable import Timetable

_DEFAULT_MAX_ACTIVE_IN_POD = 32


@dataclass(frozen=True, slots=True)
class Rules:
    """A valid spec with its timetable, for one resource and engine."""

    spec: Spec
    identity: Identity
    timetable: Timetable
    engine: Engine
    id_suffix: str = ""
    """Under EveryReplica, it tells apart the pods' runs of one slot."""

    @property
    def policy(self) -> Policy:
        return self.spec.concurrency_policy

    # Engines ask these, and name no policy. Only the CronJob engine knows Kubernetes' own three.

    @property
    def replaces(self) -> bool:
        """Whether a due run stops the active one."""
        return self.policy is Policy.REPLACE

    @property
    def queues(self) -> bool:
        """Whether every slot waits for its turn, where other policies keep only the newest."""
        return self.policy is Policy.QUEUE

    @property
    def skips_behind_a_run(self) -> bool:
        """Whether a slot that an active run keeps from starting can end as Skipped."""
        return self.policy in (Policy.FORBID, Policy.SKIP)

    @property
    def allows_overlap(self) -> bool:
        """Whether several runs may be active at once."""
        return self.policy is Policy.ALLOW

    @property
    def retries_past_newer_slots(self) -> bool:
        """Whether each slot matters, so that a newer one does not end a run's attempts."""
        return self.policy in (Policy.QUEUE, Policy.ALLOW)

    @property
    def max_active(self) -> int:
        if not self.allows_overlap:
            return 1
        default = _DEFAULT_MAX_ACTIVE_IN_POD if self.engine is Engine.IN_POD else MAX_ACTIVE
        return self.spec.max_active or default

    def slot_run(self, slot: int) -> Run:
        """Return a new run for a slot, with its id and due time."""
        due = slot + self.timetable.delay(slot)
        if self.engine is Engine.CRON_JOB:
            # If the operator has to start this slot itself, it can't double Kubernetes' Job.
            run_id = names.native_run_id(names.cron_job_name(self.identity.name), due)
        else:
            run_id = names.run_id(self.identity.name, slot) + self.id_suffix
        return Run(id=run_id, scheduled_time=slot, due_time=due, attempt=self._first_attempt)

    def extra_run(self, trigger: Trigger, due: int, scheduled: int | None = None) -> Run:
        """Return a new run that no slot asked for: a requested one, or that of runOnStart."""
        return Run(
            id=names.run_id(self.identity.name, due, trigger) + self.id_suffix,
            trigger=trigger,
            scheduled_time=due if scheduled is None else scheduled,
            due_time=due,
            attempt=self._first_attempt,
        )

    @property
    def _first_attempt(self) -> int | None:
        return 1 if self.spec.retry else None
