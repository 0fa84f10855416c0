"""Whether each event leads to exactly one request for each name in onSuccess or onFailure."""

import math
from collections import Counter
from dataclasses import dataclass

from periodicjob.api.times import parse_time
from simulation.audit import PUNCTUAL, key_of

_FAILURES = ("Failed", "Lost", "Missed")

_LONGEST_BACKOFF = 30_000
"""Milliseconds until a request that keeps failing to be written is tried again."""


def _targets(era, entry):
    if entry is None or entry["result"] in _FAILURES:
        return set(era.spec.on_failure)
    return set(era.spec.on_success if entry["result"] == "Succeeded" else ())


def _span(entry):
    """Return the first and the last slot of an entry of the history."""
    last = entry["scheduledTime"]
    return parse_time(entry.get("firstScheduledTime", last)), parse_time(last)


def _is_part_of(one, other):
    """Whether the slots of one entry begin among those of another, with the same result."""
    (first, _), (other_first, other_last) = _span(one), _span(other)
    same_kind = key_of(one)._replace(slot=0) == key_of(other)._replace(slot=0)
    return same_kind and one["result"] == other["result"] and other_first <= first <= other_last


@dataclass
class Event:
    resource: object
    entry: dict | None
    """None if the resource has only turned unhealthy."""
    target: str
    time: int
    """When a status showed it, or when its request was released."""
    text: str = ""


class FollowUps:
    def __init__(self, sim):
        self._sim, self._loop, self._require = sim, sim.loop, sim.loop.require
        self._makers = {}
        """By the uid of a request: the resource whose outbox has held that."""
        self._owed, self._released = [], []
        self._turns = Counter()
        """By resource: how often it has turned unhealthy."""

    def on_status(self, resource, entries, has_turned_unhealthy, reason):
        """Take in the outbox of a new status, and the entries that are new in its history."""
        for outgoing in resource.accounts.status["ledger"].get("outbox", ()):
            self._makers |= {each.get("uid"): resource for each in outgoing["addressees"]}
        self._turns[resource] += has_turned_unhealthy
        # ReconcileFailing is written without the ledger, so its event dies with that operator.
        is_event = has_turned_unhealthy and reason != "ReconcileFailing"
        if is_event and not any(each["result"] in _FAILURES for each in entries):
            entries = [*entries, None]
        for entry in entries:
            named = [_targets(era, entry) for era in self._eras(resource, entry)]
            if all(named) and not resource.accounts.without_a_spec:
                for target in sorted(set.intersection(*named) - {*self._chain(resource, entry)}):
                    self._owed.append(Event(resource, entry, target, self._loop.now()))

    def _eras(self, resource, entry):
        """Return those from the event until now, since an edit between may count either way."""
        now = self._loop.now()
        time = parse_time(entry.get("completionTime", entry["dueTime"])) if entry else now
        if entry and "count" in entry:
            time = _span(entry)[0]
        error = self._sim.disturbances.clock_error(time, now)
        return resource.eras.at(min(time - error, now) - PUNCTUAL // 4, now + error + 1)

    def _chain(self, resource, entry):
        cause = entry and self._sim.requests.of(key_of(entry))
        return [*(cause.chain if cause else ()), resource.name]

    def on_release(self, request, uid):
        """Check a request of the operator's whose status has just been given its origin."""
        origin, resource = request.status["origin"], self._makers.get(uid)
        self._require(resource, "stray", f"{request.name} is released, and was in no outbox")
        if not resource:
            return
        if not (source := origin.get("source")):
            resource.triggers.on_request(request)
            return
        entry = source.get("run")
        request.chain = self._chain(resource, entry)
        new = Event(resource, entry, request.target, self._loop.now(), source["text"])
        eras = self._eras(resource, entry) if entry else resource.eras
        is_named = any(request.target in _targets(era, entry) for era in eras)
        self._require(is_named and request.target not in request.chain, "stray", request.name)
        true = origin.get("chain") == request.chain and source["name"] == resource.name
        if entry:
            true &= request.first == parse_time(entry["scheduledTime"])
            resource.accounts.check_entry(entry)
        self._require(true and source["text"], "untrue", f"{request.name} has the wrong origin")
        self._require(not self._is_repeat(new), "twice", f"{request.name} repeats a follow-up")
        self._released.append(new)

    def _like(self, event, others):
        """Return those for the same source and target that are of a run, or not, as it is."""
        mine = event.resource, event.target, not event.entry
        return [each for each in others if (each.resource, each.target, not each.entry) == mine]

    def _is_repeat(self, new):
        earlier = self._like(new, self._released)
        if not new.entry:
            # While status can't be written, it may turn healthy and unhealthy again unseen.
            is_unseen = all(each.text != new.text for each in earlier) and new.resource.touched(
                earlier[-1].time if earlier else 0, new.time
            )
            return len(earlier) >= self._turns[new.resource] and not is_unseen
        if new.entry["result"] == "Missed":
            return any(_is_part_of(new.entry, each.entry) for each in earlier)
        return any(key_of(new.entry) == key_of(each.entry) for each in earlier)

    def check_results(self):
        """Require that each event has had its follow-ups in good time, once all is at rest."""
        for owed in self._owed:
            released = self._like(owed, self._released)
            if owed.entry:
                times = [
                    each.time
                    for each in released
                    if _is_part_of(owed.entry, each.entry) or _is_part_of(each.entry, owed.entry)
                ]
            else:
                earlier = sum(each.time < owed.time for each in self._like(owed, self._owed))
                times = [each.time for each in released if each.time >= owed.time]
                times = times if len(released) > earlier else []
            end = min([*times, owed.resource.deleted_at, self._withdrawn_at(owed)])
            prompt = end <= owed.time + PUNCTUAL or (
                end < math.inf and owed.resource.touched(end - _LONGEST_BACKOFF, end)
            )
            what = owed.entry["id"] if owed.entry else f"the ill health of {owed.resource.name}"
            kind = "late" if times else "unfollowed"
            self._require(prompt, kind, f"{owed.target} after {what}")

    def _withdrawn_at(self, owed):
        """Return when somebody took back a request that may have been the event's, unreleased."""
        times = (
            each.withdrawn_at
            for each in self._sim.requests
            if (each.requested_by, each.target) == (owed.resource.name, owed.target)
            and each.withdrawn_at < each.may_run_from
            and (not owed.entry or each.first == _span(owed.entry)[1])
        )
        return min(times, default=math.inf)
