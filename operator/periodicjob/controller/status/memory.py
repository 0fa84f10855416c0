"""What the leader remembers between writes of one PeriodicJob's status."""

from dataclasses import dataclass, field

from periodicjob.api.ledger import StoredStatus
from periodicjob.controller.causes import Cause


@dataclass(slots=True)
class StatusMemory:
    """Tells whose status is stored and whether it is current, and holds two causes for it."""

    nonce: str
    """The `writer` of each status that we store begins with this."""
    loaded_writer: str | None
    """The `writer` of the status that we first read."""
    fingerprint: int = 0
    """That of the stored status, or 0 if it is unknown."""
    obstacle: Cause | None = None
    """Why the engine is not in place."""
    failing: Cause | None = None
    """This is set once reconciles have been ending in an error for a while."""
    last_event_times: dict[str, int] = field(default_factory=dict)
    """By the Event's reason."""

    def is_own_writer(self, writer: str | None) -> bool:
        """Return whether we stored the status with this writer."""
        return writer is not None and writer.startswith(self.nonce)

    def is_known_writer(self, writer: str | None) -> bool:
        """Return whether what we have in memory is as new as a status with this writer."""
        # With no writer at all the status was wiped, and memory is the better record.
        return writer is None or writer == self.loaded_writer or self.is_own_writer(writer)


def fingerprint(status: StoredStatus) -> int:
    """Return a hash of a status, less the fields that are not worth a write of their own."""
    return hash(status.model_dump_json(exclude={"ledger": {"writer", "jobs_version"}}))
