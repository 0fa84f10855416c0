"""What the steps of one reconcile of one PeriodicJob are given."""

from dataclasses import dataclass

from periodicjob.api.ledger import Ledger, Served
from periodicjob.api.resource import Identity
from periodicjob.api.status import ScheduleState
from periodicjob.controller.cache.objects import OwnedObjects
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.resource.children import Children
from periodicjob.controller.resource.client import ResourceClient
from periodicjob.controller.resource.owned_jobs import OwnedJobs
from periodicjob.controller.resource.requeue import Requeue
from periodicjob.controller.resource.reservations import Reservations
from periodicjob.controller.resource.services import Services
from periodicjob.controller.resource.state import (
    AcceptedSpec,
    JobSync,
    RequestMemory,
    SpecState,
    WorkingStatus,
)
from periodicjob.runs.rules import Rules


@dataclass(frozen=True, slots=True)
class ReconcileContext:
    """The inputs of a reconcile, and the working status that it changes.

    It has neither the engines' own state nor what it takes to call `write_status`.
    """

    services: Services
    snapshot: Snapshot
    objects: OwnedObjects
    working: WorkingStatus
    spec_state: SpecState
    reservations: Reservations
    job_sync: JobSync
    request_memory: RequestMemory
    client: ResourceClient
    children: Children
    requeue: Requeue

    def now(self) -> int:
        return self.services.clock.now()

    @property
    def identity(self) -> Identity:
        return self.snapshot.identity

    @property
    def state(self) -> ScheduleState:
        return self.working.state

    @property
    def ledger(self) -> Ledger:
        return self.working.ledger

    @property
    def accepted(self) -> AcceptedSpec:
        """The spec in force. Only steps that run once there is one may ask for it."""
        assert self.spec_state.accepted
        return self.spec_state.accepted

    @property
    def rules(self) -> Rules:
        return self.accepted.rules

    @property
    def jobs(self) -> OwnedJobs:
        return OwnedJobs(self.identity, self.objects, self.state)

    @property
    def served(self) -> list[Served]:
        """The requests that have been taken up, oldest first."""
        return self.ledger.requests or []

    @property
    def cancelled(self) -> set[str]:
        """The names of the served requests that are to start nothing more."""
        return {each.name for each in self.served if each.cancelled}

    def live_request(self, served: Served) -> OpenRequest | None:
        """Return a served request as the cache has it, unless it is to start nothing more."""
        view = self.services.requests.get(served.uid)
        if not isinstance(view, OpenRequest) or view.is_cancelled or served.cancelled:
            return None
        return view
