"""What the leader keeps in memory about one PeriodicJob's spec, status and Jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from periodicjob.api.ledger import Ledger
from periodicjob.api.status import Condition, Run, ScheduleState
from periodicjob.controller.causes import Cause
from periodicjob.manifests.plan import Plan
from periodicjob.runs.rules import Rules


@dataclass(frozen=True, slots=True)
class AcceptedSpec:
    """A valid spec, with the engine and the timetable that follow from it."""

    rules: Rules
    plan: Plan
    digest: str
    planned_at: int


@dataclass(slots=True)
class SpecState:
    """Which spec is in force, and what the last check of the newest one found."""

    accepted: AcceptedSpec | None = None
    checked_generation: int = 0
    recheck_at: int | None = None
    problem: Cause | None = None
    """Why the newest spec is not the one in force."""


@dataclass(slots=True)
class WorkingStatus:
    """The copy of the status that a reconcile changes, and from which the next one is built."""

    state: ScheduleState
    ledger: Ledger
    last_trigger: str | None
    conditions: list[Condition]
    timer_runs: list[Run]
    """The runs that are active in timer pods. Those in `state` are Jobs."""
    replica_waiting: Sequence[Run] = ()
    """Under EveryReplica, the requested runs that wait in some pod."""


@dataclass(slots=True)
class JobSync:
    """How far the working status has taken in what Jobs show. jobs/recovery.py keeps it."""

    version: int = 0
    """Every change to a Job up to this resourceVersion has been taken in."""
    runs_without_job: tuple[str, ...] = ()
    """The ids of active runs whose Jobs have left no trace, and whose pods are still alive."""


class Creation(NamedTuple):
    """The request that has a name which the outbox wants."""

    name: str
    uid: str
    is_ours: bool


@dataclass(slots=True)
class RequestMemory:
    """What is remembered of the requests that a PeriodicJob serves and makes."""

    loaded_at: float = 0
    """When its status was taken over, on the event loop's clock."""
    creations: tuple[Creation, ...] = ()
    """What creating the outbox's requests has found, and the outbox does not have yet."""
    trigger_version: int = 0
    """The values of the trigger annotation up to this resourceVersion need no run."""
