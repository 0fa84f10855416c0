"""Which events ask for runs of other PeriodicJobs, and what those runs are told."""

from periodicjob.api.request import Source
from periodicjob.api.resource import Identity
from periodicjob.api.spec import Spec
from periodicjob.api.status import Result, Run, clip
from periodicjob.api.times import format_time

MAX_WAITING_FOLLOW_UPS = 1000
"""For one target."""

_VERBS = {
    Result.SUCCEEDED: "succeeded",
    Result.FAILED: "failed",
    Result.LOST: "was lost",
    Result.MISSED: "was missed",
}


def targets_of(entry: Run, spec: Spec) -> list[str]:
    """Return the names of the PeriodicJobs that are to follow an entry of the history."""
    if entry.result is Result.SUCCEEDED:
        return spec.on_success
    return spec.on_failure if entry.result in _VERBS else []


def run_source(identity: Identity, entry: Run, *, paused: bool = False) -> Source:
    """Return what a follow-up is told of a run that has ended, or of a stretch of slots."""
    time, verb = format_time(entry.scheduled_time), _VERBS[entry.result]
    if (entry.count or 1) > 1:
        first = format_time(entry.first_scheduled_time or entry.scheduled_time)
        what = f"{entry.count} slots from {first} to {time} {verb.replace('was', 'were')}"
    else:
        what = f"the run for {time} {verb}"
    if (entry.attempt or 1) > 1:
        what += f" in attempt {entry.attempt}"
    if entry.result is not Result.SUCCEEDED:
        what += ", and the schedule is paused" if paused else ""
        exited = f"exit code {entry.exit_code}" if entry.exit_code else None
        what = ": ".join(filter(None, (what, entry.reason, entry.message or exited)))
    return _source(identity, what, entry.model_copy())


def health_source(identity: Identity, reason: str, message: str) -> Source:
    """Return what a follow-up is told of a resource that has turned unhealthy."""
    return _source(identity, f"it is unhealthy: {reason}: {message}", None)


def _source(identity: Identity, what: str, run: Run | None) -> Source:
    text = clip(" ".join(f"PeriodicJob {identity.namespace}/{identity.name}: {what}".split()))
    return Source(text=text, namespace=identity.namespace, name=identity.name, run=run)
