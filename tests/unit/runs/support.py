"""An engine for tests of the core. Times are seconds from midnight, UTC."""

from periodicjob.api.parse import parse_spec
from periodicjob.api.resource import Identity
from periodicjob.api.spec import Engine
from periodicjob.api.status import Result, Trigger
from periodicjob.api.times import SECOND, parse_time
from periodicjob.runs.decide import advance
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import (
    apply_edit,
    begin_run,
    enqueue_run,
    finish_run,
    initial_state,
)
from periodicjob.schedule.timetable import Timetable

MIDNIGHT = parse_time("2027-03-01T00:00:00Z")


def instant(seconds):
    return MIDNIGHT + round(seconds * SECOND)


def label(run):
    seconds = (run.scheduled_time - MIDNIGHT) / SECOND
    return seconds if run.trigger is Trigger.SCHEDULE else f"{run.trigger} {seconds:g}"


class Bench:
    """An engine that does as it is told. The resource is made at second 1."""

    def __init__(self, policy="Forbid", engine=Engine.OPERATOR, **spec):
        one_of = {} if spec.keys() & {"afterFinish", "at", "after"} else {"every": "10s"}
        self._spec, self._engine = one_of | {"concurrencyPolicy": policy} | spec, engine
        self.rules = self._rules()
        self.state = initial_state(self.rules, instant(1))
        self.comes_up_as = Result.RUNNING

    def _rules(self):
        spec, identity = parse_spec(self._spec), Identity("default", "report", instant(1))
        return Rules(spec, identity, Timetable.of(spec, identity), self._engine)

    def at(self, seconds, handing_over=False):
        """What starts."""
        now = instant(seconds)
        for stop in advance(self.state, self.rules, now, handing_over=handing_over).stop:
            finish_run(self.state, stop.run, stop.result, now)
        starts = advance(self.state, self.rules, now, handing_over=handing_over).start
        for run in starts:
            begin_run(self.state, run, now)
            run.result = self.comes_up_as
        wake = advance(self.state, self.rules, now, handing_over=handing_over).wake
        self.wake = wake and (wake - MIDNIGHT) / SECOND
        return [label(run) for run in starts]

    def end(self, seconds, result=Result.SUCCEEDED):
        finish_run(self.state, self.state.record.active[0], result, instant(seconds))
        return self.at(seconds)

    def edit(self, seconds, **changes):
        self._spec |= changes
        old, self.rules = self.rules, self._rules()
        apply_edit(self.state, old, self.rules, instant(seconds))
        return self.at(seconds)

    def trigger(self, seconds, slot=None):
        run = self.rules.extra_run(Trigger.MANUAL, instant(seconds), slot and instant(slot))
        enqueue_run(self.state, run)
        return self.at(seconds)

    @property
    def totals(self):
        return {name: count for name, count in self.state.record.totals if count}

    @property
    def history(self):
        return [
            (label(run), run.reason or run.result, run.count) for run in self.state.record.history
        ]
