"""Whether pauseAfterFailures and expectSuccessWithin take effect on time, and no sooner."""

import math
from typing import NamedTuple

from periodicjob.api.spec import Engine
from periodicjob.api.times import SECOND, parse_time
from simulation.audit import NOTICE, PUNCTUAL
from simulation.loop import BEGINNING


class End(NamedTuple):
    succeeded: bool
    completed: int
    counted: int
    is_job: bool


class Alarms:
    def __init__(self, resource):
        self._resource, self._sim, self._loop = resource, resource.sim, resource.sim.loop
        self._require = self._loop.require
        self._ends = []
        self._expected_by = None

    def on_entry(self, entry):
        if entry["result"] in ("Succeeded", "Failed"):
            completed = parse_time(entry["completionTime"])
            succeeded = entry["result"] == "Succeeded"
            self._ends.append(End(succeeded, completed, self._loop.now(), "job" in entry))
        elif entry.get("reason") == "Paused":
            has_cause = self._may_have_paused(parse_time(entry["dueTime"]))
            self._require(has_cause, "needless", f"{entry['id']} is Skipped: Paused")

    def _error(self):
        return 2 * self._sim.disturbances.clock_error(0, self._loop.now())

    def _is_countable(self, eras):
        """Each replica has a streak of its own, and a status may have no room for every end."""
        overflowed = self._resource.accounts.overflowed_at > 0
        return not (overflowed or any(era.is_on_every_replica() for era in eras))

    def _may_have_paused(self, due):
        """Whether enough runs had failed in a row at any time from `due` until now."""
        since = min(due - self._error(), self._loop.now())
        if not self._is_countable(self._resource.eras):
            return any(era.spec.pause_after_failures for era in self._resource.eras)
        for era in self._resource.eras.at(since, math.inf):
            streak, limit = 0, era.spec.pause_after_failures or math.inf
            for end in self._ends:
                if streak >= limit and end.counted >= since:
                    return True
                streak = 0 if end.succeeded else streak + (end.counted >= era.earliest)
            if streak >= limit:
                return True
        return False

    def _must_be_paused(self, since):
        """Whether enough runs had failed in a row by then, with no success or edit until now."""
        eras = self._resource.eras.at(since - self._error(), math.inf)
        if len(eras) != 1 or not eras[0].spec.pause_after_failures or not self._is_countable(eras):
            return False
        began, streak = eras[0].latest + self._error() + SECOND, 0
        # Runs that outlast a change between Jobs and timers don't count.
        for end in (e for e in self._ends if e.is_job != (eras[0].spec.engine is Engine.IN_POD)):
            streak = (
                0 if end.succeeded else streak + (began < end.completed and end.counted <= since)
            )
        return streak >= eras[0].spec.pause_after_failures

    def on_slot_start(self, new):
        # A timer knows of a success before status does.
        since = min(new.due, new.start - NOTICE) - self._error()
        if self._must_be_paused(since) and self._resource.audit.last_success() < since - PUNCTUAL:
            self._require(
                self._resource.touched(since, new.start), "stray", f"{new.name} in a pause"
            )

    def on_status(self, status, healthy):
        now, era = self._loop.now(), self._resource.eras[-1]
        if status.get("paused"):
            self._require(self._may_have_paused(now - NOTICE), "needless", "it is paused")
            self._require(healthy["status"] == "False", "silent", "it is paused, and healthy")
        elif not self._resource.accounts.without_a_spec:
            self._require(not self._must_be_paused(now), "silent", "it is not paused")
        succeeded = status.get("lastSuccessfulTime")
        since = parse_time(succeeded) if succeeded else self._resource.identity.created
        expected_by = since + (era.spec.expect_success_within or math.inf)
        if healthy["reason"] == "NoRecentSuccess":
            is_past = expected_by <= self._sim.disturbances.latest_time_shown()
            self._require(is_past, "needless", "NoRecentSuccess comes too soon")
        if expected_by != self._expected_by and expected_by < math.inf:
            when = max(expected_by, now) + PUNCTUAL
            self._loop.at((when - BEGINNING) / SECOND, self._check_expectation, expected_by)
        self._expected_by = expected_by

    def _check_expectation(self, expected_by):
        resource, now = self._resource, self._loop.now()
        if expected_by == self._expected_by and not resource.deleted:
            said = resource.accounts.condition("Healthy") == "False"
            if not (said or resource.touched(now - PUNCTUAL, now)):
                self._require(False, "silent", "it is healthy, with no success in time")
            self._loop.later(PUNCTUAL / SECOND, self._check_expectation, expected_by)
