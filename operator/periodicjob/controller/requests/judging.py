"""Why a request that has not been taken up must end, or must wait."""

from periodicjob.api.errors import SpecError
from periodicjob.api.request import Phase, RequestSpec
from periodicjob.api.spec import Engine, Scope
from periodicjob.api.status import clip
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.causes import Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests.statuses import CANCELLED, INVALID_REQUEST, TARGET_DELETED
from periodicjob.runs.requests import check_request

_PROGRESS_LOST = Cause("ProgressLost", "the PeriodicJob's status was wiped while it was running")
_NOT_READY = "TargetNotReady"


def own_reason_to_end(request: OpenRequest) -> Cause | None:
    """Return why a request must end whatever its target is like, if it must."""
    if request.is_cancelled:
        return CANCELLED
    if isinstance(request.spec, SpecError):
        return Cause(INVALID_REQUEST, clip(str(request.spec)))
    return None


def reason_to_end(ctx: ReconcileContext, request: OpenRequest) -> Cause | None:
    """Return why a request that is not in the ledger must end, if it must."""
    if request.target_uid not in (None, ctx.identity.uid):
        return TARGET_DELETED
    if request.status.phase is Phase.RUNNING:
        return _PROGRESS_LOST
    if cause := own_reason_to_end(request):
        return cause
    # While an edit is refused, the request may be meant for the edited spec.
    if (
        ctx.spec_state.accepted
        and not ctx.spec_state.problem
        and (text := spec_mismatch(ctx, request))
    ):
        return Cause(INVALID_REQUEST, text)
    return None


def reason_to_wait(ctx: ReconcileContext, request: OpenRequest) -> Cause | None:
    """Return why the target can't take up a request that has no reason to end, if it can't."""
    spec_state = ctx.spec_state
    if not spec_state.accepted or spec_mismatch(ctx, request):
        detail = spec_state.problem.message if spec_state.problem else "it has no valid spec"
        return Cause("TargetInvalid", clip(f"{ctx.identity.name} can't run it: {detail}"))
    return target_obstacle(ctx)


def target_obstacle(ctx: ReconcileContext) -> Cause | None:
    """Return why a target with a valid spec can be given no requested run now, if it can't."""
    if ctx.ledger.awaits_cron_job:
        return Cause(_NOT_READY, "a CronJob of the PeriodicJob's name still has the schedule")
    in_pod, timers = ctx.rules.spec.in_pod, ctx.ledger.timers
    has_timers = ctx.ledger.active_engine is Engine.IN_POD
    if has_timers and timers and timers.retire:
        return Cause(_NOT_READY, "its timers are handing the schedule over")
    # A replica that joins later takes no part in what was asked for before.
    has_replicas = has_timers and timers and timers.reporting
    if in_pod and in_pod.scope is Scope.EVERY_REPLICA and not has_replicas:
        return Cause(_NOT_READY, "no replica's timer has reported yet")
    return None


def spec_mismatch(ctx: ReconcileContext, request: OpenRequest) -> str:
    """Say what keeps a readable request from fitting the spec in force, or return nothing."""
    assert isinstance(request.spec, RequestSpec)
    if request.checked_digest != ctx.accepted.digest:
        problems = check_request(request.spec, ctx.rules, request.created)
        request.checked_digest = ctx.accepted.digest
        request.mismatch = clip("; ".join(map(str, problems)))
    return request.mismatch
