"""Reading a live PeriodicJobRun."""

from dataclasses import dataclass
from functools import cached_property

from periodicjob.api.base import Json
from periodicjob.api.errors import SpecError
from periodicjob.api.parse import parse_request
from periodicjob.api.request import Phase, RequestSpec, RequestStatus
from periodicjob.api.times import format_time
from periodicjob.cli.reading import live_status


@dataclass(frozen=True)
class LiveRequest:
    """A PeriodicJobRun as the API server has it."""

    found: Json

    @property
    def name(self) -> str:
        return str(self.found["metadata"]["name"])

    @cached_property
    def spec(self) -> RequestSpec | None:
        """The spec, or None if it is invalid in a way that the API server does not check."""
        try:
            return parse_request(self.found["spec"])
        except SpecError:
            return None

    @cached_property
    def status(self) -> RequestStatus:
        return live_status.read_status(RequestStatus, self.found)

    def is_for(self, periodic_job: Json) -> bool:
        """Return whether it asks this PeriodicJob, and not an earlier one of the same name."""
        uid = self.status.periodic_job_uid or self.found["spec"].get("periodicJobUID")
        return uid in (None, periodic_job["metadata"]["uid"])

    def as_json(self) -> Json:
        return {"request": self.name, "spec": self.found["spec"], "status": self.status.dump()}

    @property
    def subject(self) -> str:
        """What it asks for, in words."""
        spec, origin = self.spec, self.status.origin
        if spec and spec.from_ is not None and spec.to is not None:
            return f"backfill from {format_time(spec.from_)} to {format_time(spec.to)}"
        slot = f" for {format_time(spec.for_)}" if spec and spec.for_ is not None else ""
        return f"run{slot}" + (f" after {origin.source.name}" if origin and origin.source else "")

    @property
    def progress(self) -> str:
        """How far it has come, or why it waits."""
        status, facts = self.status, []
        has_counts = self.spec and self.spec.is_backfill and status.total
        if has_counts:
            facts.append(f"{status.succeeded:,} of {status.total:,} succeeded")
            counts = (status.failed, "failed"), (status.active, "active")
            facts += [f"{count:,} {word}" for count, word in counts if count]
        if self.spec and self.spec.cancel and not status.phase.is_final:
            facts.append("being cancelled")
        counts_tell_all = status.phase is Phase.SUCCEEDED or status.reason == "RunFailed"
        message = None if has_counts and counts_tell_all else status.message
        return "; ".join(filter(None, (", ".join(facts), message)))
