"""Reading a stored status into memory."""

from collections.abc import Iterable

from pydantic import ValidationError

from periodicjob.api.ledger import Ledger, StoredStatus
from periodicjob.api.spec import MAX_HISTORY
from periodicjob.api.status import Condition, Position, Record, Result, Run, ScheduleState
from periodicjob.controller.cache.periodic_jobs import Snapshot
from periodicjob.controller.causes import INVALID_SPEC, NO_SIDECAR, Cause
from periodicjob.controller.resource.state import WorkingStatus
from periodicjob.runs.record import last_failure


def stored_status(snapshot: Snapshot) -> StoredStatus | None:
    """Return the status, or None if it is unreadable. One restored with another uid is empty."""
    try:
        return _parse(snapshot)
    except ValueError:
        return None


def status_problem(snapshot: Snapshot) -> str | None:
    """Say which field keeps the stored status from being read."""
    try:
        _parse(snapshot)
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
        return f"status{path} can't be read: {first['msg']}"
    except ValueError as error:
        return str(error)
    return None


def _parse(snapshot: Snapshot) -> StoredStatus:
    if not snapshot.has_own_ledger:
        return StoredStatus()
    status = StoredStatus.model_validate_json(snapshot.status)
    for index, run in enumerate(status.active):
        # With no Job or pod to follow, only its result could tell whether to start it.
        if not (run.job or run.pod or run.result in (Result.PENDING, Result.RETRYING)):
            raise ValueError(f"status.active[{index}].result can't be read: it is {run.result}")
    return status


def whole_history(status: StoredStatus) -> list[Run]:
    """Return the history, with the entries that a low historyLimit has moved to the ledger."""
    return [*status.history, *((status.ledger and status.ledger.more_history) or ())]


def working_status(snapshot: Snapshot, status: StoredStatus) -> WorkingStatus:
    """Return the working copy of a stored status. The two share their parts."""
    ledger = status.ledger or Ledger(uid=snapshot.identity.uid)
    known = {name: getattr(status, name) for name in Record.model_fields}
    record = Record(**known, **status.model_extra or {})
    record.history, record.last_failure = whole_history(status), last_failure(record)
    # Those between attempts are only shown there. The position has them.
    active = [run for run in (*(ledger.unlisted or ()), *status.active) if not run.is_retrying]
    in_timers = [run for run in active if run.pod and not run.job]
    # Only the ids of these are stored. Their Jobs have the rest.
    unlisted = [
        Run(id=name, job=name, scheduled_time=0, due_time=0, result=Result.PENDING)
        for name in ledger.more_active
    ]
    record.active = [*unlisted, *(run for run in active if run.job or not run.pod)]
    position = ledger.position or Position(cursor=snapshot.identity.created)
    return WorkingStatus(
        ScheduleState(record=record, position=position, history_length=MAX_HISTORY),
        ledger,
        # A value that is there when we first see the resource asks for nothing.
        status.last_trigger if status.ledger else snapshot.trigger,
        status.conditions,
        in_timers,
    )


def stored_obstacle(conditions: Iterable[Condition]) -> Cause | None:
    """Return what kept the engine from being in place when these conditions were written."""
    for each in conditions:
        unready = (each.type, each.status) == ("Ready", "False") and each.reason != INVALID_SPEC
        if unready or each.reason == NO_SIDECAR:
            return Cause(each.reason, each.message)
    return None
