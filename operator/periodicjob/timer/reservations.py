"""Which runs a leader reserves, and when.

A reserved run starts with no API call, but is Lost if the leader vanishes before its next write.
So frequent slots, where a newer one is due before anybody could take over, are reserved for as
long as the Lease is held, and a rare slot only by a write that is timed to come just before it.
A run's later attempts are reserved like rare slots, each by its own name.
"""

from dataclasses import dataclass

from periodicjob.api import names
from periodicjob.api.status import Run, ScheduleState
from periodicjob.api.timers import Reservation
from periodicjob.api.times import SECOND
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import next_due, startable_runs, waiting_slots
from periodicjob.runs.upcoming import are_slots_held_up


@dataclass(frozen=True, slots=True)
class ReservationPlanner:
    """Plans reservations from the schedule state at one moment, and changes nothing."""

    state: ScheduleState
    rules: Rules
    now: int
    interval: int
    """The time between steady writes."""
    hold: int
    """How long one write lets this timer lead."""

    def reserve(self, awaiting_reservation: list[Run]) -> Reservation:
        """Return the reservation for a write made now, which includes the runs given."""
        # Twice as far ahead as one attempt needs, so that many attempts share a write.
        horizon = self.now + 2 * self._write_ahead()
        attempts = [run for run in self._coming_attempts() if run.due_time <= horizon]
        runs = sorted({names.job_name(run) for run in (*awaiting_reservation, *attempts)})
        due = self._next_due()
        if self._blocked():
            return Reservation(runs=runs)
        after = min(self.now, due - 1) if due else self.now
        if self._frequent():
            runs += [run.id for run in waiting_slots(self.state) if run.due_time <= after]
            return Reservation(after=after, until=self.now + self.hold, runs=sorted(set(runs)))
        if due and due - self._write_ahead() < self.now + self.interval:
            return Reservation(after=after, until=due, runs=runs)
        return Reservation(runs=runs)

    def next_write(self, written: int, reserved: Reservation) -> int:
        """Return when to write next, so that the next slot and attempt are reserved in time."""
        ahead = self._write_ahead()
        for_attempts = (
            max(run.due_time - ahead, self.next_write_for_attempts(written))
            for run in self._coming_attempts()
            if not reserved.covers(run)
        )
        return min([self._next_write_for_slots(written, reserved), *for_attempts])

    def next_write_for_attempts(self, written: int) -> int:
        """Return the earliest time for a write whose only purpose is to reserve later attempts.

        A run that fails right after a write may be due again in a second, so this is a bit sooner.
        """
        return written + self._write_ahead() * 9 // 10

    def _coming_attempts(self) -> list[Run]:
        """Return the runs between attempts that will start when due, as far as can be told."""
        state, rules = self.state, self.rules
        if len(state.record.active) >= rules.max_active:
            return []
        runs = [run for run in startable_runs(state) if run.is_retrying]
        if not runs or rules.retries_past_newer_slots or are_slots_held_up(state, rules):
            return runs
        slot = self._next_due()
        return [run for run in runs if run.is_requested or not slot or run.due_time < slot]

    def _next_write_for_slots(self, written: int, reserved: Reservation) -> int:
        """Return when to write next, spacing steady writes so that one reserves the next slot."""
        steady, due = written + self.interval, self._next_due()
        if not due or self._blocked() or reserved.after < due <= reserved.until:
            return steady
        span = due - self._write_ahead() - written
        if span < self.interval:
            return written + span
        gap = span // (span // self.interval)
        return written + gap if gap <= self.interval * 1.5 else steady

    def _write_ahead(self) -> int:
        """Return how long before a rare slot its reservation is written."""
        return min(SECOND, self.interval)

    def _next_due(self) -> int | None:
        times = [run.due_time for run in waiting_slots(self.state) if run.due_time > self.now]
        coming = min(filter(None, [*times, next_due(self.state, self.rules)]), default=None)
        return None if self.state.position.suspended else coming

    def _frequent(self) -> bool:
        """Return whether slots come closer together than one write lets this timer lead."""
        gap = self.rules.timetable.shortest_gap
        return gap is not None and gap < self.hold

    def _blocked(self) -> bool:
        """Return whether no slot starts until a resume or the end of a run, at no known time."""
        active = self.state.record.active
        if are_slots_held_up(self.state, self.rules):
            return True
        if len(active) < self.rules.max_active or self.rules.replaces:
            return False
        if self.rules.queues and active[0].current_attempt > 1:
            return True  # It will probably fail again, and so hold up the slots.
        newest = max(run.start_time or 0 for run in active)
        return not self._frequent() or self.now - newest > self.hold
