"""The PeriodicJobs that this operator is responsible for, as last seen. Standbys keep them too."""

import asyncio
import json
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple, Self

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.resource import Identity
from periodicjob.api.times import parse_time
from periodicjob.controller.cache.objects import ObjectCache
from periodicjob.controller.cache.views import Key, time_or_none

_MAX_TRIGGER = 256
_MAX_TRIGGER_FOR = 64
_MAX_TRIGGER_VALUES = 10_000


def _compact(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0


@dataclass(slots=True)
class Snapshot:
    """One PeriodicJob as the API server showed it. Spec and status stay JSON, to save memory."""

    identity: Identity
    version: int
    generation: int
    deleting: bool
    spec: bytes
    status: bytes
    has_own_ledger: bool
    """This is false without a ledger, and for a status that was restored from a backup."""
    writer: str | None
    jobs_version: int
    next_run_time: str
    trigger: str | None
    trigger_for: str
    trigger_version: int
    adopted_through: str | None
    ejecting_until: int | None
    from_helm: bool

    @classmethod
    def of(cls, body: Json) -> Self:
        meta, status = body["metadata"], body.get("status", {})
        annotations, ledger = meta.get("annotations", {}), status.get("ledger", {})
        created = parse_time(meta["creationTimestamp"])
        trigger = annotations.get(names.TRIGGER) or None
        return cls(
            Identity(intern(meta["namespace"]), meta["name"], created, meta["uid"]),
            version=int(meta["resourceVersion"]),
            generation=meta["generation"],
            deleting="deletionTimestamp" in meta,
            spec=_compact(body.get("spec", {})),
            status=_compact(status),
            has_own_ledger=bool(ledger) and ledger.get("uid", meta["uid"]) == meta["uid"],
            writer=str(ledger["writer"]) if "writer" in ledger else None,
            jobs_version=_number(ledger.get("jobsVersion")),
            next_run_time=status.get("nextRunTime", ""),
            trigger=names.digest(trigger) if trigger and len(trigger) > _MAX_TRIGGER else trigger,
            trigger_for=annotations.get(names.TRIGGER_FOR, "")[:_MAX_TRIGGER_FOR],
            trigger_version=_number(ledger.get("triggerVersion")),
            adopted_through=annotations.get(names.ADOPTED_THROUGH),
            ejecting_until=time_or_none(annotations.get(names.EJECTING_UNTIL)),
            from_helm=names.HELM_RELEASE in annotations,
        )

    @property
    def key(self) -> Key:
        return self.identity.namespace, names.label_value(self.identity.name)


class TriggerValue(NamedTuple):
    """A value of the trigger annotation, as the watch first showed it."""

    uid: str
    version: int
    value: str
    trigger_for: str
    is_early: bool
    """It was set after we first saw the resource, and no status has dealt with the resource yet."""


class PeriodicJobCache:
    """The newest snapshot of each PeriodicJob. It calls `on_change` for each that changes."""

    def __init__(self, objects: ObjectCache) -> None:
        self.snapshots: dict[Key, Snapshot] = {}
        self.on_change: Callable[[Key], None] = lambda _: None
        self.listed = asyncio.Event()
        self.triggers: dict[Key, list[TriggerValue]] = {}
        """The last value that status has dealt with, and all that the watch has shown since."""
        self._objects = objects

    def update(self, snapshot: Snapshot) -> None:
        """Take in a snapshot from the watch, which shows every version, and in order."""
        if snapshot.trigger or snapshot.key in self.triggers:
            self._note_trigger(snapshot)
        self.refresh(snapshot)

    def _note_trigger(self, snapshot: Snapshot) -> None:
        uid, values = snapshot.identity.uid, self.triggers.setdefault(snapshot.key, [])
        if values and snapshot.version <= values[-1].version:
            return
        if values and values[-1].uid != uid:
            values.clear()
        if snapshot.trigger and not (values and values[-1].value == snapshot.trigger):
            known = self.snapshots.get(snapshot.key)
            is_early = bool(known and known.identity.uid == uid and not snapshot.has_own_ledger)
            value = snapshot.trigger, snapshot.trigger_for
            values.append(TriggerValue(uid, snapshot.version, *value, is_early))
            self.on_change(snapshot.key)
        if snapshot.has_own_ledger and values and values[-1].is_early:
            values[:] = [each._replace(is_early=False) for each in values]
        done = bisect_right(values, snapshot.trigger_version, key=lambda each: each.version)
        del values[: max(0, done - 1, len(values) - _MAX_TRIGGER_VALUES)]

    def refresh(self, snapshot: Snapshot) -> None:
        """Keep a snapshot if it is newer, and forget the deleted Jobs that its status counts."""
        key = snapshot.key
        known = self.snapshots.get(key)
        if known is None or known.version < snapshot.version:
            self.snapshots[key] = snapshot
            self.on_change(key)
        self._objects.forget_deleted(key, lambda job: job.version <= snapshot.jobs_version)

    def remove(self, snapshot: Snapshot) -> None:
        """Forget a PeriodicJob that was deleted, or that the selector no longer matches."""
        known = self.snapshots.get(snapshot.key)
        if known and known.version <= snapshot.version:
            del self.snapshots[snapshot.key]
            self.triggers.pop(snapshot.key, None)
            self.on_change(snapshot.key)

    def forget_unowned_objects(self) -> None:
        """Make the object cache forget the deleted objects whose label names no PeriodicJob."""
        for key in self._objects.by_key.keys() - self.snapshots.keys():
            self._objects.forget_key(key)
