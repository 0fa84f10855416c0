"""Deciding what starts, waits, is skipped or is stopped, for every engine."""

from collections.abc import Collection
from dataclasses import dataclass, field

from periodicjob.api.spec import Policy
from periodicjob.api.status import Result, Run, ScheduleState, Trigger
from periodicjob.api.times import SECOND
from periodicjob.runs.attempts import give_up_outdated, has_attempts_left
from periodicjob.runs.record import began
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import (
    BEHIND_BACKFILL,
    MAX_WAITING,
    WAITING_ITS_TURN,
    NoRunReason,
    apply_suspension,
    count_not_run,
    enqueue_due_slots,
    is_owed,
    next_due,
    return_to_waiting,
    startable_runs,
)
from periodicjob.runs.upcoming import slots_wait_for_a_retry

HAND_OVER_LIMIT = 10 * SECOND
"""A hand-over that takes longer is an outage, and no slot is caught up on later than this."""


@dataclass(frozen=True, slots=True)
class Stop:
    """An active run that the engine must stop, and the result to give it."""

    run: Run
    result: Result
    """Replaced, or Failed for a run that never started and gives way."""


@dataclass(slots=True)
class Decision:
    """What the engine must do now."""

    start: list[Run] = field(default_factory=list)
    """Runs that may start. They are still waiting: call `begin_run` for each one you start."""
    stop: list[Stop] = field(default_factory=list)
    """Runs to stop. Each decision names them again, until you call `end_attempt`."""
    wake: int | None = None
    """When to decide again. Also do so after each transition, such as `end_attempt`."""


def advance(
    state: ScheduleState,
    rules: Rules,
    now: int,
    *,
    handing_over: bool = False,
    cancelled: Collection[str] = (),
) -> Decision:
    """Bring the schedule state up to now, in place, and return what to start and stop.

    Slots that will never run are counted in the record. With `handing_over`, nothing starts: what
    would have is kept for the engine or timer that takes over. `cancelled` names the requests
    that nobody waits for any more.
    """
    apply_suspension(state, rules, now)
    give_up_outdated(state, rules, now)  # First, since that failure may begin a pause.
    enqueue_due_slots(state, rules, now)
    _miss_deadlines(state, rules, now)
    _mark_owed(state, rules, now, handing_over)
    _mark_behind_backfill(state, rules, now)
    _drop_displaced(state, rules, now)
    due = sorted(_due_runs(state, now), key=lambda run: _goes_last(run, rules))
    if slots_wait_for_a_retry(state, rules):
        _skip_or_keep_waiting(state, rules, [run for run in due if run.is_slot], now)
        due = [run for run in due if not run.is_slot]
    decision = Decision(stop=_runs_to_stop(state, rules, due, now, cancelled))
    room = max(0, rules.max_active - len(state.record.active))
    if not handing_over:
        decision.start = due[:room]
    _skip_or_keep_waiting(state, rules, due[room + len(decision.stop) :], now)
    decision.wake = _next_wake(state, rules, now)
    return decision


def stop_timed_out_runs(state: ScheduleState, rules: Rules, now: int) -> Decision:
    """Return the stops for runs from before timers got the schedule, whose slots are all newer."""
    deadlines = [(run, pending_deadline(run, rules)) for run in state.record.active]
    stops = [Stop(run, Result.FAILED) for run, time in deadlines if time and time <= now]
    later = (time for _, time in deadlines if time and time > now)
    return Decision(stop=stops, wake=min(later, default=None))


def reconsider_refused(
    state: ScheduleState, rules: Rules, refused: list[Run], now: int
) -> int | None:
    """Make wait again the active runs that could not start, if they would not be let start now.

    A suspension, another run or its starting deadline may be in a run's way. Return when the next
    deadline of the others will have passed.
    """
    no_room, deadlines = len(state.record.active) - len(refused) >= rules.max_active, []
    for run in refused:
        deadline = starting_deadline(run, rules)
        suspended = state.position.suspended and not run.is_requested
        if suspended or no_room or (deadline and now > deadline):
            return_to_waiting(state, run)
        elif deadline:
            deadlines.append(deadline + 1)
    return min(deadlines, default=None)


def _due_runs(state: ScheduleState, now: int) -> list[Run]:
    return [run for run in startable_runs(state) if run.due_time <= now]


def _goes_last(run: Run, rules: Rules) -> tuple[bool, bool]:
    """Order a backfill's runs after all others, and a retry after what replaces the active run."""
    return run.trigger is Trigger.BACKFILL, run.is_retrying and rules.replaces


def starting_deadline(run: Run, rules: Rules) -> int | None:
    """Return the last instant at which a waiting run may start, or None if it has no limit."""
    seconds = rules.spec.starting_deadline_seconds
    if seconds is None or not run.is_slot:
        return None
    # Nothing starts within no time at all, so 0 means within the second.
    return run.due_time + max(seconds, 1) * SECOND


def _miss_deadlines(state: ScheduleState, rules: Rules, now: int) -> None:
    """Count the waiting slots that are past their starting deadline as Missed."""
    late = [run for run in _due_runs(state, now) if now > (starting_deadline(run, rules) or now)]
    count_not_run(state, late, NoRunReason.DEADLINE, now)


def _mark_owed(state: ScheduleState, rules: Rules, now: int, handing_over: bool) -> None:
    """Mark as owed the slots that only a hand-over kept waiting, so that none is displaced.

    The mark is removed after HAND_OVER_LIMIT. Without `handing_over`, this also ends the hand-over.
    """
    position = state.position
    was_free, due = len(state.record.active) < rules.max_active, _due_runs(state, now)
    if handing_over and was_free and due:
        # With Allow, whoever hands over keeps slots waiting for as long as its last runs take.
        position.handed_over = position.handed_over or now
    since = position.handed_over or now
    for run in due:
        if now - min(run.due_time, since) > HAND_OVER_LIMIT:
            run.owed = None
        elif position.handed_over is not None and was_free:
            run.owed = True
    if not handing_over:
        position.handed_over = None


def _mark_behind_backfill(state: ScheduleState, rules: Rules, now: int) -> None:
    """Mark the due slots whose room a backfill has taken, so that none of them is skipped."""
    active = state.record.active
    if len(active) < rules.max_active:
        return
    if sum(run.trigger is not Trigger.BACKFILL for run in active) < rules.max_active:
        for run in _due_runs(state, now):
            if run.is_slot:
                run.reason = BEHIND_BACKFILL


def _drop_displaced(state: ScheduleState, rules: Rules, now: int) -> None:
    """Count as not run all due slots but the newest, or with Queue the newest hundred."""
    slots = [run for run in _due_runs(state, now) if run.is_slot]
    queue = rules.queues
    for age, run in zip(range(len(slots) - 1, 0, -1), slots, strict=False):
        # After an edit, a slot of the old schedule can be due at the same instant as a new one.
        tied = run.due_time == slots[-1].due_time
        if age >= MAX_WAITING or not (queue or is_owed(run) or tied):
            is_full = queue or run.reason == BEHIND_BACKFILL
            blocked = NoRunReason.QUEUE_FULL if is_full else NoRunReason.OVERLAP
            had_to_wait = run.reason or _was_full(state, rules, run.due_time)
            count_not_run(state, [run], blocked if had_to_wait else NoRunReason.OUTAGE, now)


def _was_full(state: ScheduleState, rules: Rules, time: int) -> bool:
    """Return whether a run that is still active has been in the way ever since that time."""
    return rules.skips_behind_a_run and any(began(run) < time for run in state.record.active)


def pending_deadline(run: Run, rules: Rules) -> int | None:
    """Return when a Pending run must give way to a newer one, or None if it need not."""
    timeout = rules.spec.pending_timeout
    # A run has no start time while something such as Kueue holds its Job.
    if timeout and run.result is Result.PENDING and run.start_time is not None:
        return run.start_time + timeout
    return None


def _runs_to_stop(
    state: ScheduleState, rules: Rules, due: list[Run], now: int, cancelled: Collection[str]
) -> list[Stop]:
    stops, record = [], state.record
    # With Allow, the newer run does not wait for this one, so it may be active or over by now.
    begun = (run.due_time for run in (*record.active, record.last_run) if run)
    newest = now + 1 if due or rules.spec.after_finish is not None else max(begun, default=0)
    replacing = [run for run in due if may_replace(run)] if rules.replaces else []
    for run in record.active:
        limit = pending_deadline(run, rules)
        # Its own next attempt, or its backfill's next run, is waiting as a newer slot would be.
        has_successor = run.trigger is Trigger.BACKFILL or has_attempts_left(run, rules)
        gives_way = run.due_time < newest or has_successor or run.request in cancelled
        if limit is not None and limit <= now and gives_way:
            stops.append(Stop(run, Result.FAILED))
        # What was due before a run began takes its turn, or it would stop that run at once.
        elif replacing and _came_during(replacing[-1], run):
            stops.append(Stop(run, Result.REPLACED))
    return stops


def may_replace(run: Run) -> bool:
    """Return whether a waiting run is of a kind that stops the active one under Replace."""
    return run.trigger is not Trigger.BACKFILL and not run.is_retrying


def _came_during(waiting: Run, active: Run) -> bool:
    """Return whether a waiting run is new enough to replace an active one."""
    if active.trigger is Trigger.BACKFILL:
        return False
    both_slots = waiting.trigger is active.trigger is Trigger.SCHEDULE and not is_owed(waiting)
    return both_slots or waiting.due_time > (active.start_time or active.due_time)


def _skip_or_keep_waiting(state: ScheduleState, rules: Rules, blocked: list[Run], now: int) -> None:
    """Count the runs that have no room as Skipped, or mark them as waiting, as the policy says."""
    why = {Policy.SKIP: NoRunReason.OVERLAP, Policy.ALLOW: NoRunReason.TOO_MANY}.get(rules.policy)
    for run in blocked:
        if run.is_retrying:
            continue  # It keeps the cause of its last attempt.
        if why and not (is_owed(run) or run.is_requested):
            count_not_run(state, [run], why, now)
        else:
            run.reason = run.reason or WAITING_ITS_TURN


def _next_wake(state: ScheduleState, rules: Rules, now: int) -> int | None:
    """Return the next due time or deadline after now."""
    times = [next_due(state, rules)]
    for run in startable_runs(state):
        deadline = starting_deadline(run, rules)
        times += [run.due_time, deadline and deadline + 1]
    times += [pending_deadline(run, rules) for run in state.record.active]
    return min((time for time in times if time is not None and time > now), default=None)
