"""The PeriodicJobRuns, as last seen. Standbys keep them too.

They have a watch of their own, so that a cluster without their CRD holds up no schedule.
"""

import heapq
import logging
import math
from bisect import bisect_left, insort
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from sys import intern
from typing import Self

from pydantic import ValidationError

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.errors import SpecError
from periodicjob.api.parse import parse_request
from periodicjob.api.request import DEFAULT_TTL_SECONDS, RequestSpec, RequestStatus, RunInputs
from periodicjob.api.times import MINUTE, SECOND, parse_time
from periodicjob.controller.cache.views import Key
from periodicjob.controller.telemetry import metrics
from periodicjob.kube.cache import Change, Informer
from periodicjob.kube.client import Api
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN

log = logging.getLogger(__name__)

_MAX_NAME = 253


@dataclass(slots=True, eq=False)
class RequestView:
    """What is kept of every request. Of one that has ended, there is nothing else."""

    namespace: str
    name: str
    uid: str
    version: int
    expires: int | None
    """When it is to be deleted."""


@dataclass(slots=True, eq=False)
class OpenRequest(RequestView):
    """A request that has not ended."""

    periodic_job: str
    """The name of the one that deals with it: its maker until it is released, then its target."""
    is_released: bool
    """This is false for one that the operator has made, until its status has an origin."""
    is_cancelled: bool
    created: int
    generation: int
    spec: RequestSpec | SpecError
    status: RequestStatus
    first_version: int
    """The first resourceVersion that we saw, which orders those created in one second."""
    seen_at: int = 0
    """When we first saw it released, by our own clock."""
    open_at: float = -math.inf
    """When we last sent a write that found it open, on the event loop's clock."""
    checked_digest: str = ""
    mismatch: str = ""
    """The last spec that it was checked against, and what was wrong, if anything."""
    reported_for: object = None
    """While it is not served: the state of its target for which its status is known to be right."""

    @property
    def key(self) -> Key:
        return self.namespace, names.label_value(self.periodic_job)

    @property
    def target_uid(self) -> str | None:
        """The uid of the only PeriodicJob that may run it, if it is tied to one."""
        asked = self.spec.periodic_job_uid if isinstance(self.spec, RequestSpec) else None
        return asked or self.status.periodic_job_uid

    def inputs(self) -> RunInputs:
        """Return what its runs are given. Its spec must be valid."""
        assert isinstance(self.spec, RequestSpec)
        source = self.status.origin and self.status.origin.source
        text = source.model_dump_json(exclude_none=True) if source else None
        return RunInputs(parameters=self.spec.parameters, source=text)

    @classmethod
    def of(cls, body: Json, status: RequestStatus) -> Self:
        meta, raw = body["metadata"], body.get("spec", {})
        notes = meta.get("annotations", {})
        is_copy = notes.get(names.MADE_AS, meta["name"]) != meta["name"]
        maker = "" if status.origin or is_copy else notes.get(names.REQUESTED_BY, "")[:_MAX_NAME]
        spec: RequestSpec | SpecError
        try:
            spec = parse_request(raw)
        except SpecError as error:
            spec = error.with_traceback(None)
        return cls(
            *_identity(body),
            expires=None,
            periodic_job=maker or raw.get("periodicJob", ""),
            is_released=not maker,
            is_cancelled=raw.get("cancel") is True or "deletionTimestamp" in meta,
            created=parse_time(meta["creationTimestamp"]),
            generation=meta["generation"],
            spec=spec,
            status=status,
            first_version=int(meta["resourceVersion"]),
        )


def _identity(body: Json) -> tuple[str, str, str, int]:
    meta = body["metadata"]
    return intern(meta["namespace"]), meta["name"], meta["uid"], int(meta["resourceVersion"])


def _age(request: OpenRequest) -> tuple[int, int, str]:
    return request.created, request.first_version, request.uid


def request_view(body: Json) -> RequestView:
    try:
        status = RequestStatus.model_validate(body.get("status", {}))
    except ValidationError:  # A later release wrote it. It may have run, so it is left alone.
        return RequestView(*_identity(body), None)
    if not status.phase.is_final:
        return OpenRequest.of(body, status)
    spec = body.get("spec", {})
    default = DEFAULT_TTL_SECONDS if spec.get("periodicJobUID") else None
    ttl, ended = spec.get("ttlSecondsAfterFinished", default), status.completion_time
    return RequestView(
        *_identity(body), ended + ttl * SECOND if ended and ttl is not None else None
    )


class RequestCache:
    """Watches all requests, and calls `on_change` with the key of each open one."""

    def __init__(self, api: Api, clock: Clock, namespaces: Sequence[str]) -> None:
        self.on_change: Callable[[Key], None] = lambda _: None
        self.on_availability_change: Callable[[], None] = lambda: None
        self._clock = clock
        self._views: dict[str, RequestView] = {}
        """By uid."""
        self._released: dict[Key, list[OpenRequest]] = {}
        """The open requests for each target, oldest first."""
        self._unreleased: dict[Key, list[OpenRequest]] = {}
        self._expiries: list[tuple[int, str]] = []
        self._refusals: dict[str | None, str] = {}
        self._logged = -MINUTE
        scopes: Sequence[str | None] = namespaces
        self._informers = {
            scope: Informer(
                api,
                PERIODIC_JOB_RUN,
                scope,
                {},
                request_view,
                self._on_event,
                on_listed=partial(self._on_listed, scope),
                on_refused=partial(self._on_refused, scope),
            )
            for scope in scopes or [None]
        }

    def watches(self) -> list[Coroutine[None, None, None]]:
        return [informer.run() for informer in self._informers.values()]

    def unavailable(self, namespace: str) -> str | None:
        """Say what is missing, if the API server refuses to list this namespace's requests."""
        return self._refusals.get(self._scope(namespace))

    def get(self, uid: str) -> RequestView | None:
        return self._views.get(uid)

    def open_keys(self) -> Iterable[Key]:
        return self._released | self._unreleased

    def has_open(self, key: Key) -> bool:
        return key in self._released or key in self._unreleased

    def released(self, key: Key) -> Sequence[OpenRequest]:
        """Return the open requests for a target, oldest first. It changes with the next event."""
        return self._released.get(key, ())

    def unreleased(self, key: Key) -> Sequence[OpenRequest]:
        """Return the open requests that were made in a PeriodicJob's name, and can't run yet."""
        return self._unreleased.get(key, ())

    def remember(self, view: RequestView, sent: float = -math.inf) -> None:
        """Store the answer to a call sent then, unless the watch has since seen it deleted."""
        if isinstance(view, OpenRequest):
            view.open_at = sent
        watched = int(self._informers[self._scope(view.namespace)].version or 0)
        if view.uid in self._views or view.version > watched:
            self._store(view)

    def forget(self, uid: str) -> None:
        """Drop a request that no longer exists."""
        if isinstance(known := self._views.pop(uid, None), OpenRequest):
            self._close(known)

    def pop_expired(self, now: int) -> RequestView | None:
        """Return a request whose time has come, or None. Call `expire_at` to get it again."""
        while self._expiries and self._expiries[0][0] <= now:
            view = self._views.get(heapq.heappop(self._expiries)[1])
            if view and view.expires is not None:
                return view
        return None

    def expire_at(self, view: RequestView, time: int) -> None:
        heapq.heappush(self._expiries, (time, view.uid))
        if len(self._expiries) > 2 * len(self._views) + 100:  # A standby pops none.
            self._expiries = sorted(each for each in self._expiries if each[1] in self._views)

    def _scope(self, namespace: str) -> str | None:
        return None if None in self._informers else namespace

    def _store(self, view: RequestView) -> None:
        known = self._views.get(view.uid)
        if known and known.version >= view.version:
            if isinstance(known, OpenRequest) and isinstance(view, OpenRequest):
                known.open_at = max(known.open_at, view.open_at)
            return
        self._views[view.uid] = view
        if isinstance(known, OpenRequest):
            self._close(known)
        if isinstance(view, OpenRequest):
            view.seen_at = self._clock.now()
            if isinstance(known, OpenRequest):
                view.first_version = known.first_version
                view.checked_digest, view.mismatch = known.checked_digest, known.mismatch
                view.open_at = max(view.open_at, known.open_at)
                view.seen_at = known.seen_at if known.is_released else view.seen_at
            insort(self._lists_for(view).setdefault(view.key, []), view, key=_age)
            self.on_change(view.key)
        elif view.expires is not None and not (known and known.expires):
            self.expire_at(view, view.expires)

    def _lists_for(self, view: OpenRequest) -> dict[Key, list[OpenRequest]]:
        return self._released if view.is_released else self._unreleased

    def _close(self, view: OpenRequest) -> None:
        lists = self._lists_for(view)
        requests = lists[view.key]
        del requests[bisect_left(requests, _age(view), key=_age)]
        if not requests:
            del lists[view.key]
        self.on_change(view.key)

    def _on_event(self, change: Change, view: RequestView) -> None:
        if change is Change.SEEN:
            self._store(view)
        else:
            self.forget(view.uid)

    def _on_listed(self, scope: str | None) -> None:
        informer = self._informers[scope]
        # The informer can't report the loss of those that we know only from an API response.
        for view in list(self._views.values()):
            is_covered = scope in (None, view.namespace) and view.version <= int(informer.version)
            if is_covered and view.uid not in informer.items:
                self.forget(view.uid)
        if self._refusals.pop(scope, None):
            log.info("%s can be watched now", names.RUN_PLURAL)
            self._report_availability()

    def _on_refused(self, scope: str | None, error: ApiError) -> None:
        missing = f"the CRD {names.RUN_PLURAL}.{names.GROUP} is not installed"
        if error.status == 403:
            missing = f"the operator's role lacks the rights to {names.RUN_PLURAL}"
        if (now := self._clock.now()) >= self._logged + MINUTE:
            self._logged = now
            log.warning("%s: schedules go on, but requests and follow-ups wait", missing)
        if self._refusals.get(scope) != missing:
            self._refusals[scope] = missing
            self._report_availability()

    def _report_availability(self) -> None:
        metrics.set_requests_available(not self._refusals)
        self.on_availability_change()
