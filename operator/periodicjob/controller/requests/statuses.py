"""Building the status of a PeriodicJobRun. Pure."""

from collections.abc import Sequence

from periodicjob.api.ledger import Served
from periodicjob.api.request import Phase, Progress, RequestStatus
from periodicjob.api.status import Condition, Run, clip
from periodicjob.api.times import format_time
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.causes import Cause, detail_of
from periodicjob.runs.record import began
from periodicjob.runs.requests import is_over
from periodicjob.runs.transitions import WAITING_ITS_TURN

INVALID_REQUEST = "InvalidRequest"
CANCELLED = Cause("Cancelled", "it was cancelled before all of its runs had started")
ITS_TURN = Cause(WAITING_ITS_TURN, "it starts as soon as no earlier run or request is in its way")
_UNREADABLE = Cause(
    "RequestsUnavailable", "the operator lost the right to read it, and so started nothing more"
)
TARGET_DELETED = Cause("TargetDeleted", "the PeriodicJob that it was for has been deleted")


def pending(request: OpenRequest, cause: Cause) -> RequestStatus:
    """Return the status of a request that has not been taken up."""
    return request.status.model_copy(update={"reason": cause.reason, "message": cause.message})


def ended(request: OpenRequest, cause: Cause, now: int) -> RequestStatus:
    """Return the final status of a request that no ledger has. Its active runs count as failed."""
    status = request.status.model_copy()
    status.failed, status.active = status.failed + status.active, 0
    phase = Phase.CANCELLED if cause is CANCELLED else Phase.FAILED
    return _end(request, status, phase, cause, now)


def progress(
    request: OpenRequest, served: Served, active: Sequence[Run], waits: Cause | None, now: int
) -> RequestStatus:
    """Return the status of a served request, given its active runs and why no other is added."""
    status = request.status.model_copy(
        update={name: getattr(served, name) for name in Progress.model_fields}
    )
    status.active, status.reason, status.message = len(active), None, None
    if is_over(served):
        return _end(request, status, *_result(served), now)
    status.last_run = max(active, key=began) if active else served.last_run
    if active or served.last_run:
        status.phase = Phase.RUNNING
    if cause := waits or (None if status.phase is Phase.RUNNING else ITS_TURN):
        status.reason, status.message = cause.reason, cause.message
    return status


def _result(served: Served) -> tuple[Phase, Cause]:
    total, last = served.total or 0, served.last_run
    if served.problem:
        return Phase.FAILED, Cause(INVALID_REQUEST, clip(f"after an edit: {served.problem}"))
    if served.succeeded + served.failed < total:
        return (Phase.FAILED, _UNREADABLE) if served.unreadable else (Phase.CANCELLED, CANCELLED)
    if not served.failed:
        text = "its run succeeded" if total == 1 else f"all {total} runs succeeded"
        return Phase.SUCCEEDED, Cause("Succeeded", text)
    if total == 1 and last:
        text = ": ".join(filter(None, (last.id, last.reason or last.result, detail_of(last))))
    else:
        first = format_time(served.failed_times[0])
        text = f"{served.failed} of {total} runs did not succeed, first that for {first}"
    return Phase.FAILED, Cause("RunFailed", clip(text))


def _end(
    request: OpenRequest, status: RequestStatus, phase: Phase, cause: Cause, now: int
) -> RequestStatus:
    """Make a status final, in place, and return it."""
    status.phase, status.completion_time = phase, now
    status.reason, status.message = cause.reason, cause.message
    condition = Condition(
        type="Complete" if phase is Phase.SUCCEEDED else "Failed",
        status="True",
        reason=cause.reason,
        message=cause.message,
        observed_generation=request.generation,
        last_transition_time=now,
    )
    status.conditions = [*status.conditions, condition]
    return status
