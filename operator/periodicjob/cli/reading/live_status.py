"""Reading the status that the operator has written on a live PeriodicJob."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache, reduce
from typing import Any, cast

from pydantic import ValidationError

from periodicjob.api.base import Json, Model
from periodicjob.api.errors import SpecError
from periodicjob.api.parse import parse_spec
from periodicjob.api.resource import Identity
from periodicjob.api.status import Condition, Position, Result, Run, Status
from periodicjob.api.times import parse_time
from periodicjob.cli.reading.fields import value_at
from periodicjob.cli.terminal import relative, rough_duration, warn
from periodicjob.manifests.plan import make_plan
from periodicjob.runs.rules import Rules

NO_OPERATOR = "check that the operator is running and watches this namespace"
UNREADABLE = "StatusUnreadable"
ANSWER_SECONDS = 30
"""How long an operator may take to answer: more than a failover."""


def status_of(periodic_job: Json) -> Status:
    return read_status(Status, periodic_job)


def read_status[M: Model](model: type[M], found: Json) -> M:
    """Read a status, passing over with a warning what only another release understands."""
    stored = found.get("status") or {}
    while True:
        try:
            return model.model_validate(stored)
        except ValidationError as error:
            path = error.errors()[0]["loc"]
            _warn(found["metadata"]["name"], str(path[0]))
            stored = _without(stored, path)


@cache
def _warn(name: str, field: str) -> None:
    warn(f"{name}: passing over a value in status.{field} that is unknown here")


def _without(stored: Json, path: Sequence[int | str]) -> Json:
    """Copy a status without one value, or without the whole entry if it lacks that value."""
    stored = deepcopy(stored)
    *parents, last = path
    parent: Any = reduce(lambda value, key: value[key], parents, cast(Any, stored))
    if isinstance(parent, dict) and last not in parent:
        return _without(stored, parents)
    del parent[last]
    return stored


def identity_of(periodic_job: Json) -> Identity:
    meta = periodic_job["metadata"]
    created = parse_time(meta["creationTimestamp"])
    return Identity(meta["namespace"], meta["name"], created, meta["uid"])


def rules_of(periodic_job: Json, now: int) -> Rules:
    """Return the rules of a live spec, or raise SpecError if it is not the one in force.

    They leave out the jitter, which depends on the installation's seed.
    """
    identity, spec = identity_of(periodic_job), parse_spec(periodic_job["spec"])
    stalled = condition(status_of(periodic_job), "Stalled")
    if is_observed(periodic_job) and stalled and stalled.status == "True":
        field, _, message = stalled.message.partition(": ")
        raise SpecError(field, message)
    plan = make_plan(spec, identity, now)
    timetable = replace(plan.timetable, stable_delay=0)
    return Rules(spec, identity, timetable, plan.engine)


def why_unready(periodic_job: Json) -> str:
    ready = condition(status_of(periodic_job), "Ready")
    return ready.message if ready else NO_OPERATOR


def why_unreadable(status: Status) -> str | None:
    """Return the operator's message, if it has stalled because it cannot read this status."""
    return next((each.message for each in status.conditions if each.reason == UNREADABLE), None)


def is_observed(periodic_job: Json) -> bool:
    """Return whether the status is about the current generation of the spec."""
    observed = (periodic_job.get("status") or {}).get("observedGeneration")
    return bool(observed == periodic_job["metadata"]["generation"])


def condition(status: Status, kind: str) -> Condition | None:
    return next((each for each in status.conditions if each.type == kind), None)


def is_true(status: Status, kind: str) -> bool:
    """Return whether the condition of that type has the status True."""
    found = condition(status, kind)
    return found is not None and found.status == "True"


def known_runs(status: Status) -> list[Run]:
    """Return the active runs and then the others, each group with the newest first."""
    active = sorted(status.active, key=lambda run: -run.due_time)
    runs = [*active, *status.history, *filter(None, [status.last_run, status.last_failure])]
    unique: dict[str, Run] = {}
    for run in runs:
        unique.setdefault(run.id, run)
    return list(unique.values())


def waiting_runs(periodic_job: Json, now: int) -> list[Run]:
    """Return the runs that are due and have yet to make their first attempt, oldest first."""
    ledger = value_at(periodic_job, ("status", "ledger")) or {}
    try:
        position = Position.model_validate(ledger.get("position"))
    except ValidationError:
        return []  # It has none yet, or another release has written it.
    return [
        run
        for run in position.waiting
        if not run.is_retrying
        and (run.is_requested or (run.due_time <= now and not position.suspended))
    ]


def has_ended(run: Run) -> bool:
    return run.result not in (Result.PENDING, Result.RUNNING, Result.RETRYING)


def attempt_of(run: Run, now: int) -> str:
    """Return which attempt a run has come to, if that is worth saying, and when the next is due."""
    if run.is_retrying:
        ended = "was lost" if run.attempt_lost else "failed"
        due = relative(run.due_time, now) if run.due_time > now else "is waiting"
        return f"attempt {run.attempt or 1} {ended}, the next {due}"
    return f"attempt {run.attempt}" if (run.attempt or 1) > 1 else ""


def duration_of(run: Run) -> str:
    if run.start_time is None or run.completion_time is None:
        return ""
    return rough_duration(run.completion_time - run.start_time)


def cause_of(run: Run) -> str:
    """Return a run's reason, exit code, HTTP status and message on one line."""
    message = " ".join((run.message or "").split())
    # The kubelet's "Error" says nothing that the exit code does not.
    facts = [run.reason] if run.reason and (run.reason != "Error" or not run.exit_code) else []
    for label, number in (("exit code", run.exit_code), ("HTTP", run.http_status)):
        if number and not re.search(rf"\b{number}\b", message):
            facts.append(f"{label} {number}")
    return ": ".join(filter(None, (", ".join(facts), message)))
