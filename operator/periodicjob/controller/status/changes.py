"""What a new status says that the one before it did not, for the log and for Events. Pure.

Runs are told of from status, so each is told once and in the same way under every engine.
"""

from collections.abc import Iterator
from typing import NamedTuple

from periodicjob.api.ledger import StoredStatus
from periodicjob.api.names import attempt_name, job_name
from periodicjob.api.status import Result, Run, Status
from periodicjob.api.times import format_time
from periodicjob.controller.causes import PROGRESSING, detail_of
from periodicjob.controller.status.reading import whole_history
from periodicjob.controller.telemetry.events import Event
from periodicjob.runs.record import UNHEALTHY


class RunLogEntry(NamedTuple):
    decision: str
    run: Run
    message: str


def new_history(before: StoredStatus, after: StoredStatus) -> list[Run]:
    """Return the entries that history has gained, newest first."""
    known = {(run.id, run.result) for run in whole_history(before)}
    return [run for run in whole_history(after) if (run.id, run.result) not in known]


def new_retries(before: StoredStatus, after: StoredStatus) -> list[Run]:
    """Return the runs that have begun to wait for another attempt."""
    known = {job_name(run) for run in _waiting_runs(before) if run.is_retrying}
    return [run for run in _waiting_runs(after) if run.is_retrying and job_name(run) not in known]


def run_changes(before: StoredStatus, after: StoredStatus) -> Iterator[RunLogEntry]:
    """Yield each run that has started, ended, been counted as not run, or begun to wait."""
    ledger = before.ledger
    earlier = (*before.active, *_waiting_runs(before), *((ledger and ledger.unlisted) or ()))
    started = {_latest_attempt(run) for run in earlier if run.job or run.pod}
    started.update(ledger.more_active if ledger else ())
    ended, active = new_history(before, after)[::-1], (r for r in after.active if not r.is_retrying)
    for run in (*ended, *new_retries(before, after), *active):
        if (run.job or run.pod) and _latest_attempt(run) not in started:
            yield RunLogEntry("RunStarted", run, _latest_attempt(run))
        if run.result is Result.SUCCEEDED:
            # Its message is whatever the command wrote, which no log needs.
            yield RunLogEntry("RunSucceeded", run, run.id)
        elif run.result not in (Result.PENDING, Result.RUNNING):
            yield RunLogEntry(f"Run{run.result}", run, _describe(run))
    waited = {run.id for run in _blocked_runs(before)}
    for run in _blocked_runs(after):
        if run.id not in waited:
            yield RunLogEntry("RunWaiting", run, f"{run.id} waits for an earlier run to end")


def _latest_attempt(run: Run) -> str:
    return attempt_name(run.id, run.attempt or 1)


def _waiting_runs(status: StoredStatus) -> list[Run]:
    return status.ledger.position.waiting if status.ledger and status.ledger.position else []


def _blocked_runs(status: StoredStatus) -> list[Run]:
    return [run for run in _waiting_runs(status) if run.reason and not run.is_retrying]


def _describe(run: Run) -> str:
    what = f"{run.count} slots up to {run.id}" if (run.count or 1) > 1 else run.id
    if run.next_attempt_time:
        what += f" gets attempt {run.current_attempt} at {format_time(run.next_attempt_time)}"
    return ": ".join(filter(None, (what, run.reason, detail_of(run))))


def run_events(ended: list[Run]) -> Iterator[Event]:
    """Yield an Event for each of these runs, or entries of history, that is not a success."""
    for run in ended:
        if run.result is not Result.SUCCEEDED:
            mild = run.result in (Result.SKIPPED, Result.REPLACED)
            yield Event("Normal" if mild else "Warning", f"Run{run.result}", _describe(run))


def resource_events(before: Status, after: Status) -> Iterator[Event]:
    """Yield an Event for a recovery, a change of engine, and each condition that has gone false."""
    if before.consecutive_failures and not after.consecutive_failures:
        yield Event("Normal", "Recovered", "a run has succeeded again")
    if before.engine and after.engine and before.engine != after.engine:
        yield Event("Normal", "EngineChanged", f"now {after.engine}: {after.engine_reason}")
    failures = {run.reason or run.result for run in after.history if run.result in UNHEALTHY}
    failures.add(Result.MISSED)
    known = {(each.type, each.status, each.reason) for each in before.conditions}
    for condition in after.conditions:
        has_run_event = condition.type == "Healthy" and condition.reason in failures
        normal = condition.status != "False" or condition.reason == PROGRESSING
        if not (normal or has_run_event or (condition.type, "False", condition.reason) in known):
            yield Event("Warning", condition.reason, condition.message)
