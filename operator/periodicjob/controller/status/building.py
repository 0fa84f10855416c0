"""Building the status that is to be stored, from the working copy. Pure."""

from typing import Literal

from periodicjob.api.ledger import StoredStatus
from periodicjob.api.spec import HISTORY_LENGTH
from periodicjob.api.status import Condition, Run
from periodicjob.controller.causes import INVALID_SPEC, NO_SIDECAR, Cause
from periodicjob.controller.resource.reservations import Reservations
from periodicjob.controller.resource.state import SpecState, WorkingStatus
from periodicjob.controller.status.health import next_run_time, success_expected_by
from periodicjob.runs.record import began
from periodicjob.runs.transitions import is_paused, retrying_runs

LISTED_ACTIVE = 20
_OWN_CONDITIONS = ("Ready", "Healthy", "Stalled")


def build_status(
    working: WorkingStatus,
    spec_state: SpecState,
    reservations: Reservations,
    waiting_requests: int = 0,
) -> StoredStatus:
    """Return the whole status. Its ledger is a copy, and its other parts are shared."""
    accepted, record, position = spec_state.accepted, working.state.record, working.state.position
    rules = accepted.rules if accepted else None
    active = sorted([*record.active, *working.timer_runs, *retrying_runs(position)], key=began)
    unlisted = [r for r in active[:-LISTED_ACTIVE] if (r.job or not r.pod) and not r.is_retrying]
    shown = rules.spec.history_limit if rules else len(record.history)
    # From 0, or a metric that counts them would not show the first.
    retries = record.retries or (0 if rules and rules.spec.retry else None)
    derived = {
        "more_active": [run.id for run in unlisted if _job_tells_all(run)],
        "unlisted": [run for run in unlisted if not _job_tells_all(run)] or None,
        "more_history": record.history[shown:HISTORY_LENGTH] or None,
        "position": position if working.ledger.accepted else None,
        "reserved": list(reservations.listed),
        "reserved_until": reservations.until,
    }
    return StoredStatus(
        **dict(record)
        | {
            "active": active[-LISTED_ACTIVE:],
            "history": record.history[:shown],
            "retries": retries,
        },
        observed_generation=spec_state.checked_generation,
        engine=accepted and accepted.plan.engine.value,
        engine_reason=accepted and accepted.plan.reason,
        schedule=accepted and accepted.plan.timetable.summary,
        next_run_time=next_run_time(working, rules) if rules else None,
        active_count=len(active),
        waiting_count=_count_waiting(working) + waiting_requests,
        paused=(rules and is_paused(position, rules)) or None,
        success_expected_by=success_expected_by(record, rules) if rules else None,
        last_trigger=working.last_trigger,
        conditions=working.conditions,
        ledger=working.ledger.model_copy(update=derived),
    )


def _job_tells_all(run: Run) -> bool:
    """Return whether an active run can be rebuilt from its id and its Job."""
    return run.job == run.id and not run.request


def _count_waiting(working: WorkingStatus) -> int:
    """Count the runs that have no room, and those that timers have yet to take."""
    blocked = (run for run in working.state.position.waiting if run.reason and not run.is_retrying)
    timers = working.ledger.timers
    return len([*blocked, *(timers.triggers if timers else ())])


def build_conditions(
    previous: list[Condition],
    spec_state: SpecState,
    *,
    obstacle: Cause | None,
    unhealthy: Cause | None,
    now: int,
) -> list[Condition]:
    """Return Ready, Healthy and maybe Stalled, followed by any conditions that others have set."""
    before = {each.type: each for each in previous}

    def condition(kind: str, holds: bool, cause: Cause) -> Condition:
        status: Literal["True", "False"] = "True" if holds else "False"
        known = before.get(kind)
        return Condition(
            type=kind,
            status=status,
            reason=cause.reason,
            message=cause.message,
            observed_generation=spec_state.checked_generation,
            last_transition_time=(
                known.last_transition_time if known and known.status == status else now
            ),
        )

    unready = spec_state.problem or (
        obstacle if obstacle and obstacle.reason != NO_SIDECAR else None
    )
    conditions = [
        condition("Ready", not unready, unready or Cause("Scheduled", "the engine is in place")),
        condition("Healthy", not unhealthy, unhealthy or Cause("AsExpected", "no run is failing")),
    ]
    if unready and unready.reason == INVALID_SPEC:
        conditions.append(condition("Stalled", True, unready))
    return conditions + [each for each in before.values() if each.type not in _OWN_CONDITIONS]
