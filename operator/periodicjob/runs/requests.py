"""What a request may ask for, which run it gets next, and how far it has come.

The progress of a request is in the ledger of its PeriodicJob. So it is stored in the same write as
the runs themselves, and no crash can part the two.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from periodicjob.api.errors import Problem
from periodicjob.api.ledger import Served
from periodicjob.api.parse import closest
from periodicjob.api.request import MAX_BACKFILL_SLOTS, MAX_FAILED_TIMES, RequestSpec
from periodicjob.api.spec import MAX_PARAMETER_BYTES, Spec
from periodicjob.api.status import Result, Run
from periodicjob.api.times import SECOND, format_time
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import NoRunReason

_UNFINISHED = (Result.PENDING, Result.RUNNING, Result.RETRYING)
_TOO_MANY_SLOTS = Problem("spec.from", f"the range has over {MAX_BACKFILL_SLOTS:,} slots; split it")
_NOT_IN_HEADERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def check_request(request: RequestSpec, rules: Rules, created: int) -> Iterator[Problem]:
    """Yield what is wrong with a request that was created at this time, for these rules."""
    yield from _check_parameters(request, rules)
    if request.is_backfill:
        yield from _check_range(request, rules, created)
        if (request.max_active or 1) > 1 and not rules.allows_overlap:
            text = f"more than 1 needs `concurrencyPolicy: Allow`, and it is {rules.policy}"
            yield Problem("spec.maxActive", f"{text}; remove maxActive")
    elif request.max_active is not None:
        yield Problem("spec.maxActive", "works only in a backfill; add from and to, or remove it")


def check_edit(served: Served, request: RequestSpec, rules: Rules) -> Iterator[Problem]:
    """Yield what keeps a request from going on under an edited spec, once it is counted again."""
    yield from _check_parameters(request, rules)
    if (served.total or 0) > MAX_BACKFILL_SLOTS:
        yield _TOO_MANY_SLOTS
    if served.is_backfill and not rules.timetable.has_slots:
        yield Problem("spec.from", "the schedule has no slots any more")


def _check_parameters(request: RequestSpec, rules: Rules) -> Iterator[Problem]:
    spec = rules.spec
    for name in request.parameters:
        if name not in spec.parameters:
            guess, known = closest(name, spec.parameters), ", ".join(sorted(spec.parameters))
            advice = f"write {guess}" if guess else f"it declares {known or 'none'}"
            text = f"is not a parameter of {rules.identity.name}; {advice}"
            yield Problem(f"spec.parameters.{name[:80]}", text)
    yield from check_values(request.parameters, spec)


def check_values(parameters: Mapping[str, str], spec: Spec) -> Iterator[Problem]:
    """Yield the values of parameters that the spec's work could not be given as they are."""
    for name, value in parameters.items():
        path = f"spec.parameters.{name[:80]}"
        if len(value.encode(errors="replace")) > MAX_PARAMETER_BYTES:
            yield Problem(path, f"is too long; the limit is {MAX_PARAMETER_BYTES} bytes")
        elif "\0" in value:
            yield Problem(path, "has a NUL character, which no variable can hold; remove it")
        elif spec.http and _NOT_IN_HEADERS.search(value):
            text = "has a line break or control character, which no header can hold; remove it"
            yield Problem(path, text)


def _check_range(request: RequestSpec, rules: Rules, created: int) -> Iterator[Problem]:
    first, last = request.from_, request.to
    if request.for_ is not None:
        yield Problem("spec.for", "is for one run; remove it, or remove from and to")
    elif first is None or last is None:
        yield Problem("spec.from" if first is None else "spec.to", "is required in a backfill")
    elif last < first:
        yield Problem("spec.to", f"{format_time(last)} is before from; swap the two")
    elif last >= created + SECOND:  # Kubernetes records whole seconds.
        text = f"{format_time(last)} is in the future; write {format_time(created)} or earlier"
        yield Problem("spec.to", text)
    elif not rules.timetable.has_slots:
        text = f"the schedule ({rules.timetable.summary}) has no slots to redo; use `for` instead"
        yield Problem("spec.from", text)
    elif not (count := count_slots(rules, first - 1, last)):
        text = f"the schedule ({rules.timetable.summary}) has no slot in this range; widen it"
        yield Problem("spec.from", text)
    elif count > MAX_BACKFILL_SLOTS:
        yield _TOO_MANY_SLOTS


def count_slots(rules: Rules, after: int, until: int) -> int:
    """Return how many slots a backfill finds in (after, until]."""
    return rules.timetable.with_past().count(after, until)


def count_remaining(served: Served, request: RequestSpec, rules: Rules) -> None:
    """Set how many runs a backfill has left under the current schedule, and so its total."""
    if served.next_from is not None and request.to is not None:
        served.remaining = count_slots(rules, served.next_from - 1, request.to)
    served.total = served.succeeded + served.failed + len(served.runs) + served.remaining


def take_next_slot(served: Served, request: RequestSpec, rules: Rules) -> int | None:
    """Move a backfill past its next slot, and return that. If there is none, correct its total."""
    assert served.next_from is not None and request.to is not None
    # Not the timetable's `next`, which looks only so many years ahead.
    slot = rules.timetable.with_past().slots.first(served.next_from, request.to + 1)
    served.next_from = (request.to if slot is None else slot) + 1
    if slot is None:
        count_remaining(served, request, rules)
    return slot


def requested_id(run: Run, ids: Collection[str]) -> str | None:
    """Return which of these ids is the run's. Under EveryReplica, the pod adds a suffix to it."""
    return next((each for each in (run.id, run.id.rpartition("-")[0]) if each in ids), None)


def ids_among(runs: Iterable[Run], ids: Collection[str]) -> set[str]:
    """Return those of the ids that belong to one of these runs."""
    return set(filter(None, (requested_id(run, ids) for run in runs)))


def note_results(served: Served, results: Iterable[Run]) -> None:
    """Put results in the place of the request's runs. Of several pods' results, a failure stays."""
    places = {run.id: index for index, run in enumerate(served.runs)}
    for result in results:
        if own := requested_id(result, places):
            known = served.runs[places[own]].result
            if known in _UNFINISHED or known is Result.SUCCEEDED:
                served.runs[places[own]] = result.model_copy(update={"id": own})


def count_ended_runs(served: Served, alive: Collection[str]) -> None:
    """Count and drop the request's runs, but for those whose ids are still waiting or active."""
    ended = [run for run in served.runs if run.id not in alive]
    served.runs = [run for run in served.runs if run.id in alive]
    for run in sorted(ended, key=lambda run: run.completion_time or 0):
        if run.result in _UNFINISHED:
            if served.cancelled:
                continue
            run.result, run.reason, run.message = NoRunReason.UNKNOWN.value
        served.last_run = run
        if run.result is Result.SUCCEEDED:
            served.succeeded += 1
        else:
            served.failed += 1
            served.failed_times = [*served.failed_times, run.scheduled_time][:MAX_FAILED_TIMES]


def is_over(served: Served) -> bool:
    """Return whether the request has no run left, and will get no other."""
    return not served.runs and (served.cancelled or not served.remaining)
