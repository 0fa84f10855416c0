"""Whether each value of the trigger annotation that an operator was shown gets one run."""

import math
from collections import Counter
from dataclasses import dataclass, field

from periodicjob.api.times import HOUR
from simulation.audit import PUNCTUAL
from simulation.loop import BEGINNING


@dataclass
class Value:
    scheduled_time: int | None
    written_at: int
    precedes_status: bool
    shown_to: list = field(default_factory=list)


def _asked_for(slot):
    """Return the trigger-for that a scheduled time came from, or None if it is the present."""
    return slot if slot < BEGINNING - HOUR else None


class Triggers:
    def __init__(self, resource):
        self._resource, self._sim = resource, resource.sim
        self._values, self._first_found = {}, {}
        self.runs = {}
        """The scheduled time of each run, by its request's name or, without one, by its id."""

    def written(self, value, scheduled_time):
        self._values[value] = Value(scheduled_time, self._sim.loop.now(), not self._resource.eras)

    def shown(self, value, operator):
        """What an operator finds on a resource that is new to it, and has no status, is no news."""
        is_first = self._first_found.setdefault(operator, value) == value
        if value and not (is_first and self._values[value].precedes_status):
            self._values[value].shown_to.append(operator)

    def on_request(self, request):
        self._add(request.name, request.first)

    def on_direct_run(self, key):
        """Take in a run that was added with no request, as it is when that is refused."""
        self._add(key.request, key.slot)

    def _add(self, name, slot):
        self.runs[name] = time = _asked_for(slot)
        written = sum(each.scheduled_time == time for each in self._values.values())
        made = sum(each == time for each in self.runs.values())
        self._sim.loop.require(made <= written, "twice", f"{name} is a trigger too many")

    def _is_owed(self, value, is_last):
        """A value is only in the memory of those who were shown it, once another is written."""
        if is_last and not value.precedes_status:
            return True
        first, last = value.written_at, value.written_at + PUNCTUAL
        leaders = [each for each in value.shown_to if each.led_from <= first]
        if any(each.leads() and not each.dead and each.terms == 1 for each in leaders):
            return True
        steady = any(each.stopped_at > last and each.ended_at > last for each in leaders)
        return steady and not self._resource.touched(first, last)

    def check_results(self):
        values = list(self._values.values())
        owed = Counter(it.scheduled_time for it in values if self._is_owed(it, it is values[-1]))
        taken_back = (
            _asked_for(each.first)
            for each in self._sim.requests
            if each.requested_by == each.target == self._resource.name
            and each.withdrawn_at < each.may_run_from == math.inf
        )
        lacking = owed - Counter(self.runs.values()) - Counter(taken_back)
        message = f"{lacking.total()} values of the trigger annotation got no run"
        self._sim.loop.require(not lacking, "untriggered", message)
