"""Noticing that writes to requests keep failing, which would otherwise stall them in silence."""

from periodicjob.api.status import clip
from periodicjob.api.times import MINUTE
from periodicjob.controller.cache.views import Key
from periodicjob.kube.errors import NO_ANSWER, ApiError

_PATIENCE = MINUTE


class RequestFailures:
    """For each resource whose last write to a request failed: since when they have, and why."""

    def __init__(self) -> None:
        self._failing: dict[Key, tuple[int, str]] = {}

    def note(self, key: Key, error: ApiError, now: int) -> None:
        """Note a failed write. A refusal counts at once, and an error of the server if it lasts."""
        if error.status == NO_ANSWER:
            self.clear(key)  # In an outage, status can't be written either.
            return
        may_pass = error.unavailable or error.status in (401, 404, 409, 429)
        counts_from = now + _PATIENCE if may_pass else now
        earlier = self._failing.get(key)
        text = clip(f"a write to a PeriodicJobRun failed: {error}")
        # The first message stays, since each may name another request.
        self._failing[key] = (
            (min(earlier[0], counts_from), earlier[1]) if earlier else (counts_from, text)
        )

    def clear(self, key: Key) -> None:
        self._failing.pop(key, None)

    def problem(self, key: Key, now: int) -> str | None:
        """Say why the resource's writes to requests fail, if they do."""
        found = self._failing.get(key)
        return found[1] if found and now >= found[0] else None
