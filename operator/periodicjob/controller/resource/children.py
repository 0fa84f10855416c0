"""Finding, applying and removing a PeriodicJob's children, without touching anybody else's."""

from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import NamedTuple

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.template import canonical
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller.cache.objects import CHILD_KINDS, OwnedObjects
from periodicjob.controller.cache.views import ChildView
from periodicjob.controller.causes import Cause
from periodicjob.controller.resource.client import ResourceClient
from periodicjob.controller.resource.managed_fields import claim_whole_spec
from periodicjob.controller.resource.requeue import Requeue
from periodicjob.controller.telemetry.events import Event
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import NO_ANSWER, ApiError
from periodicjob.kube.kinds import Kind

_ONLY_IF_ABSENT = "1"
"""As a resourceVersion this fits no object, and an apply that creates one does not look at it."""
_PROMPT_REPAIRS = 5
_LONGEST_PAUSE = 2 * MINUTE
_RETRY = 5 * SECOND
_QUIET_FAILURES = 3
"""After this many failed reconciles in a row, even a passing error is shown in status."""


class NameTaken(Exception):
    """An object that we need exists, and belongs to something else."""

    REASON = "NameTaken"

    def __init__(self, kind: Kind, name: str) -> None:
        super().__init__(
            f"{kind.name} {name} exists and is not this PeriodicJob's; delete it, or give the "
            "PeriodicJob another name"
        )


class _Repair(NamedTuple):
    in_a_row: int = 0
    began: int = 0
    stamp: int = 0


@dataclass(slots=True)
class Repairs:
    """What is remembered between reconciles of others' edits to children, by kind and name."""

    pending: tuple[str, ...] = ()
    """The children that somebody else has edited since we last applied them."""
    last: dict[str, _Repair] = field(default_factory=dict)


@dataclass(slots=True)
class Children:
    """The ConfigMap, CronJobs and timers' objects of one PeriodicJob, during one reconcile."""

    _client: ResourceClient
    _objects: OwnedObjects
    _applied: dict[str, str]
    """The ledger's `applied`, which this class keeps."""
    _repairs: Repairs
    _clock: Clock
    _requeue: Requeue
    _failures: int
    """How many reconciles in a row have failed before this one."""

    def all[C: ChildView](self, view_type: type[C], kind: Kind) -> list[C]:
        """Return the existing children of one kind that this very PeriodicJob owns."""
        return [
            child
            for (kind_name, _), child in self._objects.children.items()
            if kind_name == kind.name and isinstance(child, view_type)
            if child.owner == self._client.identity.uid and not child.deleted
        ]

    def get[C: ChildView](self, view_type: type[C], kind: Kind, name: str = "") -> C | None:
        """Return one child. By default its name is the one that all but CronJobs share."""
        name = name or names.child_name(self._client.identity.name)
        return next((each for each in self.all(view_type, kind) if each.name == name), None)

    def is_left_as_it_is(self, body: Json) -> bool:
        """Return whether a child is as we last applied it, or its repair is being put off."""
        kind, name, entry = _locate(body)
        if (view := self.get(ChildView, kind, name)) is None:
            return False
        if self._applied.get(entry) == _mark(body, view):
            return True
        return self._is_edited(body, view) and self._repair_time(entry, view) is not None

    def note_edit(self, body: Json) -> None:
        """If somebody else has edited a child, count a repair, or requeue for when one is due."""
        kind, name, entry = _locate(body)
        if not ((view := self.get(ChildView, kind, name)) and self._is_edited(body, view)):
            return
        if entry not in self._repairs.pending:
            self._repairs.pending += (entry,)
        if later := self._repair_time(entry, view):
            self._requeue.at(later)
        elif (last := self._last_repair(entry)).stamp != view.stamp:
            self._repairs.last[entry] = _Repair(last.in_a_row + 1, self._clock.now(), view.stamp)

    def note_own_edit(self, kind: Kind, child: ChildView) -> None:
        """Note that we are changing a child, so that applying it again counts as no repair."""
        self._applied[_entry(kind, child.name)] = ""

    def _is_edited(self, body: Json, view: ChildView) -> bool:
        """Return whether we have applied this very body, and the object has changed since."""
        digest, _, stamp = self._applied.get(_locate(body)[2], "").partition(".")
        return stamp != str(view.stamp) and digest == _digest(body, view)

    def _last_repair(self, entry: str) -> _Repair:
        last = self._repairs.last.get(entry, _Repair())
        is_recent = self._clock.now() < last.began + 2 * _LONGEST_PAUSE
        return last if is_recent else last._replace(in_a_row=0)

    def _repair_time(self, entry: str, view: ChildView) -> int | None:
        """Return when an edited child may be repaired, or None if it may be now."""
        # Without a pause, we and a controller that edits the child would fight in a tight loop.
        last = self._last_repair(entry)
        if last.stamp == view.stamp or last.in_a_row < _PROMPT_REPAIRS:
            return None
        time = last.began + min(SECOND << min(last.in_a_row - _PROMPT_REPAIRS, 10), _LONGEST_PAUSE)
        return time if self._clock.now() < time else None

    async def ensure(self, body: Json) -> None:
        """Create or update a child unless it is as wanted. Raise NameTaken if it is another's."""
        self.note_edit(body)
        if self.is_left_as_it_is(body):
            return
        kind, name, entry = _locate(body)
        live = None
        if not self.get(ChildView, kind, name):
            if entry in self._applied:
                # The garbage collector may be the first to tell us that the PeriodicJob is gone.
                await self._client.confirm_exists()
            try:
                live = await self._apply(kind, body, _ONLY_IF_ABSENT)
            except ApiError as error:
                if error.status != 409:
                    raise
        if live is None:
            live = await self._update(body)
        self._client.remember(kind, live)
        # Not the cached view itself: if the watch is ahead, that has somebody's later edit.
        self._applied[entry] = _mark(body, self._objects.children[kind.name, name].of(live))

    async def _apply(self, kind: Kind, body: Json, version: str) -> Json:
        metadata = body["metadata"] | {"resourceVersion": version}
        return await self._client.api.apply(kind, body | {"metadata": metadata})

    async def _update(self, body: Json) -> Json:
        """Apply a child over the live object, and record an Event if that undid somebody's edit."""
        client, (kind, name, entry) = self._client, _locate(body)
        live = await client.get(kind, name)
        if live is None:
            await client.confirm_exists()
            return await self._apply(kind, body, _ONLY_IF_ABSENT)
        if ChildView.of(live).owner != client.identity.uid:
            raise NameTaken(kind, name)
        if ours := body.get("imagePullSecrets"):
            # An apply replaces the whole list, to which OpenShift adds an entry of its own.
            theirs = [each for each in live.get("imagePullSecrets", ()) if each not in ours]
            body = body | {"imagePullSecrets": ours + theirs}
        meta = live["metadata"]
        if managers := claim_whole_spec(meta.get("managedFields", [])):
            patch = {
                "metadata": {"resourceVersion": meta["resourceVersion"], "managedFields": managers}
            }
            meta = (await client.api.patch(kind, client.namespace, name, patch))["metadata"]
        applied = await self._apply(kind, body, meta["resourceVersion"])
        if entry in self._repairs.pending:
            self._repairs.pending = tuple(each for each in self._repairs.pending if each != entry)
            # An edit of a field that is not ours, such as a new annotation, stays.
            if ChildView.of(applied).stamp != ChildView.of(live).stamp:
                text = f"undid an edit of {kind.name} {name}; edit the PeriodicJob instead"
                client.announce(Event("Warning", "EditReverted", text))
        return applied

    async def remove(self, kind: Kind, child: ChildView) -> None:
        """Delete a child, and with it everything that it owns."""
        await self._client.api.delete(kind, self._client.namespace, child.name, child.uid)
        child.deleted = True
        self._applied.pop(_entry(kind, child.name), None)

    async def attempt(self, work: Awaitable[Cause | None]) -> Cause | None:
        """Await work on children. If it is refused, requeue and return the cause.

        So a child that can't be made holds up no run that does not need it. An error that a prompt
        retry is likely to cure is raised.
        """
        try:
            return await work
        except NameTaken as error:
            cause = Cause(NameTaken.REASON, str(error))
        except ApiError as error:
            passing = error.unsure or error.status in (NO_ANSWER, 429)
            if (passing and self._failures < _QUIET_FAILURES) or error.status in (404, 409):
                raise
            cause = Cause.refusal(error.message)
        self._requeue.after(_RETRY)
        return cause


def _locate(body: Json) -> tuple[Kind, str, str]:
    kind, name = CHILD_KINDS[body["kind"]], body["metadata"]["name"]
    return kind, name, _entry(kind, name)


def _entry(kind: Kind, name: str) -> str:
    return f"{kind.name}/{name}"


def _digest(body: Json, view: ChildView) -> str:
    return names.digest(canonical(body) + view.uid)[:12]


def _mark(body: Json, view: ChildView) -> str:
    """Return what the ledger stores to say that applying this body gave this object."""
    return f"{_digest(body, view)}.{view.stamp}"
