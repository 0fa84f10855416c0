"""All that the leader remembers of one PeriodicJob from one reconcile to the next."""

from periodicjob.api import names
from periodicjob.api.spec import HISTORY_LENGTH, Engine
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.spreading import ReservationSpreader
from periodicjob.controller.handover import Engines
from periodicjob.controller.resource.children import Children, Repairs
from periodicjob.controller.resource.client import ResourceClient
from periodicjob.controller.resource.requeue import Requeue
from periodicjob.controller.resource.reservations import Reservations
from periodicjob.controller.resource.services import Services
from periodicjob.controller.resource.state import JobSync, RequestMemory, SpecState, WorkingStatus
from periodicjob.controller.status.memory import StatusMemory, fingerprint
from periodicjob.controller.status.reading import stored_status, working_status


class ManagedResource:
    """The parts of a PeriodicJob's state. After a restart, they are rebuilt from its status."""

    __slots__ = (
        "_job_sync",
        "_owes_hand_back",
        "_repairs",
        "_request_memory",
        "_working",
        "engines",
        "failures",
        "loaded",
        "reservations",
        "snapshot",
        "spec_state",
        "status_memory",
    )

    def __init__(self, snapshot: Snapshot, replica: str, spreader: ReservationSpreader) -> None:
        nonce = names.digest(f"{replica}/{snapshot.version}")[:10]
        self.snapshot = snapshot
        """The version of the resource that reconciles work from."""
        self.loaded = False
        """The first reconcile has taken over what the stored status says."""
        self.failures = 0
        """How many reconciles in a row have ended in an error."""
        self.spec_state, self.status_memory = SpecState(), StatusMemory(nonce, snapshot.writer)
        self.engines, self.reservations = Engines(spreader), Reservations(nonce)
        self._job_sync, self._repairs = JobSync(), Repairs()
        self._request_memory = RequestMemory()
        self._working: WorkingStatus | None = None
        self._owes_hand_back = False

    def is_continued_by(self, snapshot: Snapshot) -> bool:
        """Return whether a newer snapshot is of this resource, with no other operator's status."""
        same = snapshot.identity == self.snapshot.identity
        return same and self.status_memory.is_known_writer(snapshot.writer)

    def follow(self, snapshot: Snapshot) -> None:
        """Work from a newer snapshot. If its status is not our last, the next write replaces it."""
        if snapshot.writer != self.snapshot.writer:
            self._load_working_status()
            self.status_memory.fingerprint = 0
            self.reservations.revoke()
        self.snapshot = snapshot

    def begin_reconcile(self, services: Services) -> ReconcileContext:
        """Return a context, first parsing the status if need be and updating the cached objects."""
        working, objects = (
            self._load_working_status(),
            services.objects.mark_vanished(self.snapshot.key),
        )
        client, clock = ResourceClient(services, self.snapshot), services.clock
        requeue, applied = Requeue(clock), working.ledger.applied
        if accepted := self.spec_state.accepted:
            working.state.history_length = max(accepted.rules.spec.history_limit, HISTORY_LENGTH)
        return ReconcileContext(
            services=services,
            snapshot=self.snapshot,
            objects=objects,
            working=working,
            spec_state=self.spec_state,
            reservations=self.reservations,
            job_sync=self._job_sync,
            request_memory=self._request_memory,
            client=client,
            children=Children(
                client, objects, applied, self._repairs, clock, requeue, self.failures
            ),
            requeue=requeue,
        )

    def end_reconcile(self, ctx: ReconcileContext) -> None:
        """Note a reconcile that succeeded. If the resource is idle, free its working status."""
        accepted, self.failures = self.spec_state.accepted, 0
        wants_cron_jobs = accepted is not None and accepted.plan.engine is Engine.CRON_JOB
        self._owes_hand_back = wants_cron_jobs and ctx.ledger.active_engine is Engine.OPERATOR
        if not (self.reservations.until or ctx.state.record.active or ctx.served):
            self._working = None

    @property
    def has_work_at_shutdown(self) -> bool:
        """Whether it may have unstored results, reservations to drop, or CronJobs to resume."""
        return self._working is not None or self._owes_hand_back

    def _load_working_status(self) -> WorkingStatus:
        if self._working is None:
            status = stored_status(self.snapshot)
            assert status
            if not self.loaded:
                self.status_memory.fingerprint = fingerprint(status)
            self._working = working_status(self.snapshot, status)
        return self._working
