"""Which slots there were. An edit takes effect at a moment that is known only within bounds."""

import math
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from periodicjob.api import names
from periodicjob.api.parse import parse_spec
from periodicjob.api.spec import Policy, Scope, Spec
from periodicjob.api.timers import leader_report
from periodicjob.api.times import DAY, HOUR, SECOND, parse_time
from periodicjob.manifests.children import spec_text
from periodicjob.manifests.plan import make_plan
from periodicjob.schedule.timetable import Timetable

_DECIDED_AHEAD = 10
"""A timer decides on a slot a few milliseconds before it is due."""
_CLOCK_MEMORY = 50 * SECOND
"""A clock that was ahead has left its mark on the cursor for at most this long."""


@dataclass
class Era:
    """The time of one accepted spec."""

    spec: Spec
    timetable: Timetable
    since: int
    """As the ledger has it."""
    earliest: float
    latest: float = math.inf
    """It began between these two."""

    def has(self, slot):
        return self.spec.after_finish is not None or self.timetable.next(slot - 1) == slot

    def is_on_every_replica(self):
        return bool(self.spec.in_pod) and self.spec.in_pod.scope is Scope.EVERY_REPLICA

    def is_countable(self):
        """Otherwise the number of slots depends on when runs end, or on when pods start."""
        return not (self.is_on_every_replica() or self.spec.after_finish)

    def may_overlap(self):
        return self.spec.concurrency_policy in (Policy.ALLOW, Policy.REPLACE)

    def slots_between(self, first, last):
        """Return those that a backfill finds in that range, which includes both its ends."""
        if not self.timetable.has_slots or not 0 <= last - first < DAY:
            return []
        return list(self.timetable.with_past().slots.between(first, last + 1))

    def slot_before(self, time):
        found = self.timetable.with_past().last(1, time - 3 * DAY, time - 1)
        return found[0] if found else None

    def due(self, slot):
        return slot + self.timetable.delay(slot)

    def newest_due(self, time):
        """Return the newest slot that is surely this era's and was due by then, or None."""
        if self.spec.after_finish or self.latest > time:
            return None
        slots = self.timetable.last(3, int(max(self.latest, self.since)), time)
        return max((slot for slot in slots if self.due(slot) <= time), default=None)

    def has_ended(self, time):
        """Whether its last slot of the day was due by then."""
        if self.spec.after_finish:
            following = self.timetable.next_open(time)
        else:
            following = next((due for _, due in self.timetable.upcoming(time)), None)
        return following is None or following > time + HOUR


class Eras(list):
    def __init__(self, resource):
        self._sim, self._identity, self._written = resource.sim, resource.identity, {}
        self.native_delays = {}
        """By the schedule of a CronJob."""
        self.counted_from = 0

    def written(self, raw):
        """A valid spec. An invalid edit can still change its `suspend`."""
        plan = make_plan(parse_spec(raw), self._identity, self._identity.created)
        for cron in plan.crons:
            self.native_delays[cron.schedule] = plan.timetable.stable_delay
        for suspend in ({}, {"suspend": True}, {"suspend": False}):
            spec = parse_spec(raw | suspend)
            self._written[names.digest(spec_text(spec))] = spec, plan.timetable

    def follow(self, before, ledger, generation):
        if ledger["accepted"] != before.get("accepted"):
            since, created = parse_time(ledger["accepted"]["since"]), self._identity.created
            spec, timetable = self._written[ledger["accepted"]["digest"]]
            era = Era(spec, timetable, since, since - 2 * self._clock_error(since))
            if not self:
                era.earliest = era.latest = -math.inf
                # Slots count from creation, unless there was an edit before it was first seen.
                self.counted_from = max(since, created) if generation > 1 else created
            self.append(era)
        if ledger.get("awaitsCronJob"):  # The slots so far are an earlier resource's.
            self.counted_from = self._sim.disturbances.latest_time_shown()
        if ledger["holder"] != "InPod":
            self._applied(self._sim.loop.now() if before.get("holder") == "InPod" else 0)

    def on_lease(self, lease):
        report = self and self[-1].latest == math.inf and leader_report(lease)
        if report and report.author and report.spec_since >= self[-1].since:
            self._applied(self._sim.loop.now())

    def _clock_error(self, time):
        return self._sim.disturbances.clock_error(time - _CLOCK_MEMORY, time + _CLOCK_MEMORY)

    def _applied(self, time):
        for era in self:
            if era.latest == math.inf:
                applied = max(time, era.since)
                era.latest = applied + 2 * self._clock_error(applied) + _DECIDED_AHEAD

    def at(self, first, last=None):
        """Those that may have been in force at any time from `first` to `last`."""
        ends = [era.latest for era in self[1:]] + [math.inf]
        pairs = zip(self, ends, strict=False)
        return [era for era, end in pairs if era.earliest < (last or first) and first <= end]

    def may_run(self, slot):
        """A new resource's CronJobs come before its first status."""
        return not self or any(era.has(slot) and not era.spec.suspend for era in self.at(slot))

    def last_change_of_turns(self):
        """Return the time of the last edit that may have let a waiting run start."""
        fields = attrgetter("concurrency_policy", "max_active", "retry", "suspend")
        changes = (new.since for old, new in pairwise(self) if fields(old.spec) != fields(new.spec))
        return max(changes, default=0)

    def earliest_due(self, slot):
        return min((era.due(slot) for era in self.at(slot)), default=slot)

    def next_due(self, slot):
        """Return the earliest and the latest time at which the slot after this one was due."""
        eras = self.at(slot, math.inf)
        following = [(era, era.timetable.next(max(slot, era.since))) for era in eras]
        times = [era.due(after) if after else math.inf for era, after in following]
        return min(times), max(times)

    def count(self, after, through):
        """Return the fewest and the most slots after that cursor, or else since creation."""
        if after is None:
            created = self._identity.created
            after = created - self[0].spec.jitter - self._clock_error(created)
        slots = set()
        for era in self.at(after, math.inf):
            slots.update(era.timetable.slots.between(after + 1, through + 1))
        votes = {slot: [era.has(slot) for era in self.at(slot)] for slot in slots}
        certain = sum(slot > self.counted_from and all(each) for slot, each in votes.items())
        return certain, sum(map(any, votes.values()))
