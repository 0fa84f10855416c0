"""The statuses that are still to be written to requests, so that no reconcile waits for them."""

from collections.abc import Callable

from periodicjob.api.request import RequestStatus
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.cache.views import Key

StatusWrite = tuple[OpenRequest, RequestStatus]


class RequestWriteQueue:
    """Keeps the newest status for each request, and calls `on_work` for a key that had none."""

    def __init__(self, on_work: Callable[[Key], None]) -> None:
        self._on_work = on_work
        self._writes: dict[Key, dict[str, StatusWrite]] = {}

    def put(self, request: OpenRequest, status: RequestStatus) -> None:
        """Queue a status, which is written only if the request is still this very version."""
        is_new = request.key not in self._writes
        self._writes.setdefault(request.key, {})[request.uid] = request, status
        if is_new:
            self._on_work(request.key)

    def pop(self, key: Key) -> StatusWrite | None:
        """Return a key's oldest write. After None, the next `put` calls `on_work` again."""
        if writes := self._writes[key]:
            return writes.pop(next(iter(writes)))
        del self._writes[key]
        return None
