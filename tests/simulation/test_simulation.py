"""The guarantees hold for a few hundred seeds, and not without any one of their safeguards."""

import asyncio
from itertools import count

import pytest

from periodicjob.api.request import RunInputs
from periodicjob.api.timers import Reservation
from periodicjob.api.times import parse_time
from periodicjob.controller import reconcile
from periodicjob.controller.cache.job_history import JobHistoryReplay, Replay
from periodicjob.controller.cache.objects import WITH_NAME_LABEL
from periodicjob.controller.cache.requests import OpenRequest
from periodicjob.controller.cache.views import JobView
from periodicjob.controller.engines import base, operator
from periodicjob.controller.engines.cronjob import engine as cron_job_engine
from periodicjob.controller.engines.cronjob import limits, objects
from periodicjob.controller.engines.inpod import engine as in_pod_engine
from periodicjob.controller.jobs import observe, tracking
from periodicjob.controller.requests import served
from periodicjob.controller.resource.reservations import Reservations
from periodicjob.controller.spec import triggers
from periodicjob.controller.status import health, writing
from periodicjob.kube.election import Election
from periodicjob.kube.kinds import JOB
from periodicjob.manifests import jobs
from periodicjob.runs import attempts, decide, reports
from periodicjob.timer import leader, run_loop
from simulation import server
from simulation.loop import Violation
from simulation.programs import Operator
from simulation.scenario import simulate
from simulation.script import play_script
from simulation.specs import template

SEEDS = 150
AT_A_TIME = 25


@pytest.mark.parametrize("first", range(1, SEEDS, AT_A_TIME))
def test_the_guarantees_hold(first):
    for seed in range(first, first + AT_A_TIME):
        try:
            simulate(seed)
        except Exception as error:
            error.add_note(f"For its trace: make simulate SEEDS={seed}")
            raise


@pytest.mark.parametrize("seed", [1, 2, 3, 1755, 4461, 5702, 7525, 8120, 9602])
def test_a_seed_replays_exactly(seed):
    once, again = [], []
    simulate(seed, once.append)
    simulate(seed, again.append)
    assert once == again
    assert any(" START " in line for line in once)


@pytest.mark.parametrize("engine", ["Operator", "InPod"])
def test_the_operator_may_crash_after_any_write(engine):
    """A backfill's first run needs two attempts, and each of its runs has a follow-up."""
    spec = {"every": "1h", "engine": engine, "jobTemplate": template()}
    spec |= {"retry": {"limit": 1, "delay": "1s"}, "onSuccess": ["nobody"]}
    backfill = {"periodicJob": "tick", "from": "2027-03-01T01:00:00Z", "to": "2027-03-01T02:00:00Z"}

    async def story(sim, owner):
        failures, writes = [False], count(1)
        owner.specs.work = lambda _: (0.5, failures.pop() if failures else True)
        await asyncio.sleep(5)
        [leader] = [each for each in sim.programs if isinstance(each, Operator)]

        def crash_in_turn(request):
            if server.route(request)[0] != "leases" and next(writes) == last_write:
                crashes.append(last_write)
                leader.kill()

        leader.link.trap = crash_in_turn
        sim.server.create("periodicjobruns", {"metadata": {"name": "redo"}, "spec": backfill})
        await asyncio.sleep(35)
        started = [(each.key.slot, each.attempt) for each in owner.resource.audit.started]
        first, second = parse_time(backfill["from"]), parse_time(backfill["to"])
        assert started == [(first, 1), (first, 2), (second, 1)]
        redo, *follow_ups = sim.server.all("periodicjobruns")
        assert (redo["status"]["phase"], redo["status"]["succeeded"]) == ("Succeeded", 2)
        assert [each["spec"]["for"] for each in follow_ups] == [backfill["from"], backfill["to"]]
        assert owner.resource.accounts.status["totals"]["succeeded"] == 2
        sim.follow_ups.check_results()

    crashes = []
    for last_write in count(1):
        play_script(spec, story)
        if last_write not in crashes:
            break
    assert len(crashes) > 15


def gives(value):
    return lambda *_, **__: value


def awaits(value):
    async def stand_in(*_, **__):
        return value

    return stand_in


def only_marked(body, *marks, held=jobs.held):
    return server.merged(held(body, *marks), {"spec": {"suspend": False, "parallelism": 1}})


def without_precondition(old, patch, content_type, patched=server._patched):
    steps = patch[1:] if isinstance(patch, list) else patch
    return patched(old, steps, content_type)


async def resume_at_once(ctx, body):
    await ctx.children.ensure(body)


async def replay_for_a_second(history, namespace, version, present):
    async for event, body in history._api.watch(JOB, namespace, str(version), 1, **WITH_NAME_LABEL):
        view = JobView.of(body)
        view.deleted = event == "DELETED"
        history._objects.update(JOB, view)
    return present


def without_check(check):
    return health, "_CHECKS", [each for each in health._CHECKS if each is not check]


def without_delay(failures, limit, *_):
    return 1 if failures <= limit else None


def covers_attempts(reservation, run, covers=Reservation.covers):
    return run.is_retrying or covers(reservation, run)


def never_last(*arguments, last):
    attempts.end_attempt(*arguments)


def backfills_first(run, _):
    return run.trigger != "Backfill", False


def released_at_once(body, status, of=OpenRequest.of):
    return of(server.merged(body, {"metadata": {"annotations": None}}), status)


def never_cancelled(body, status, of=OpenRequest.of):
    return of(server.merged(body, {"spec": {"cancel": None}}), status)


def only_the_last_value(ctx, values=triggers._values):
    return values(ctx)[-1:]


OPERATOR = "Operator ttl Allow"
RECOVERY = "Recovery Operator"
SAFEGUARDS = {
    # What is replaced, with what; the faults and the spec that need it; what then goes wrong.
    "confirming what an earlier leader reserved": (
        (Reservations, "inherit", gives(None)), "crash_at_write expiry",
        OPERATOR, "twice untrue"
    ),
    "the replay of history": (
        (JobHistoryReplay, "replay", awaits(Replay.COMPLETE)), "outage expiry", "CronJob ttl Allow",
        "twice untrue"
    ),
    "making a late release fail": (
        (jobs, "change_hold", gives([])), "late", "Operator startingDeadline", "untrue"
    ),
    "replaying up to the present": (
        (JobHistoryReplay, "_watch", replay_for_a_second), "stall_cache crash_at_write",
        "Operator ttl Allow", "twice untrue needless"
    ),
    "giving up on a pod whose node is dead": (
        (tracking, "KUBELET_PATIENCE", 10**9), "dead_node", "Operator Forbid", "stuck late needless"
    ),
    "clearing a dead Job out of a CronJob's way": (
        (objects, "stranded_jobs", gives(set())), "dead_node", "CronJob Forbid",
        "stuck late needless"
    ),
    "reporting a hung run": (without_check(health._hung), "hang", "Operator Forbid", "stuck"),
    "reporting a missed slot": (without_check(health._missed), "outage", OPERATOR, "silent"),
    "taking the schedule back before a slot is counted": (
        (limits, "would_count_a_slot", gives(False)), "step_clock",
        "CronJob startingDeadline", "untrue sum"
    ),
    "taking it back before a slot that would overlap": (
        (limits, "STEP_IN", -10**9), "delete_job", "CronJob Forbid activeDeadline", "overlap"
    ),
    "the precondition on status": (
        (server, "_patched", without_precondition), "late", OPERATOR, "twice sum untrue"
    ),
    "waiting for a deleted Job's pods": (
        (tracking, "live_pods", gives([])), "delete_job", "Operator Queue", "overlap"
    ),
    "holding a Job until it is due": (
        (jobs, "held", only_marked), "slow", "Operator", "early"
    ),
    "withdrawing a prepared Job": (
        (operator, "withdraw_job", awaits(None)), "slow", "Operator prewarm", "stuck restless"
    ),
    "telling a CronJob where to resume": (
        (objects, "_resume", resume_at_once), "slow", "CronJob", "stray twice untrue sum overlap"
    ),
    "giving the schedule back to a CronJob": (
        (cron_job_engine.CronJobEngine, "try_take_schedule", gives(False)), "slow", "CronJob",
        "stuck"
    ),
    "finding out how far a CronJob got": (
        (cron_job_engine, "sync_jobs", awaits(None)), "stale_watch", "CronJob ttl Allow",
        "twice untrue sum"
    ),
    "the old schedule's last slots at an edit": (
        (base, "apply_edit", gives(None)), "outage", "Operator", "stray sum stuck"
    ),
    "waiting for Jobs before timers begin": (
        (in_pod_engine, "begin_hand_over", gives(True)), "slow", "Operator InPod Queue", "overlap"
    ),
    "waiting for timers' runs before Jobs begin": (
        (run_loop, "begin_hand_over", gives(True)), "slow", "Operator InPod Queue", "overlap"
    ),
    "a leader's own count of its Lease": (
        (Election, "hold_seconds", 60), "partition", "InPod Queue", "twice overlap"
    ),
    "a timer's reservation": (
        (leader.LeaderSession, "covers", gives(True)), "partition", "InPod Queue", "twice"
    ),
    "a successor's respect for it": (
        (reports, "lose_slots", gives(None)), "partition", "InPod Queue", "twice"
    ),
    "another attempt": (
        (attempts, "retry_delay", gives(None)), "slow", f"{RECOVERY} Queue retry", "unretried"
    ),
    "the delay before it": (
        (attempts, "retry_delay", without_delay), "slow", f"{RECOVERY} Queue retry", "early"
    ),
    "a timer's reservation of an attempt": (
        (Reservation, "covers", covers_attempts), "partition", "Recovery InPod Queue retry", "twice"
    ),
    "the last attempt of a Job under timers": (
        (observe, "end_attempt", never_last), "slow", "Recovery Operator InPod Allow retry single",
        "sum untrue"
    ),
    "pausing": (
        (attempts, "count_towards_pause", gives(None)), "slow", f"{RECOVERY} pauseAfterFailures",
        "silent stray"
    ),
    "reporting the lack of a success": (
        without_check(health._no_recent_success), "slow", f"{RECOVERY} expectSuccessWithin",
        "silent"
    ),
    "keeping a request until it says that it has ended": (
        (served, "_has_ended", gives(True)), "crash_often", f"{RECOVERY} burst", "twice untrue sum"
    ),
    "heeding a cancellation": (
        (OpenRequest, "of", never_cancelled), "slow", f"{RECOVERY} Queue backfill cancel", "stray"
    ),
    "keeping a slot that waits behind a backfill": (
        (decide, "_mark_behind_backfill", gives(None)), "slow", f"{RECOVERY} Skip backfill",
        "needless"
    ),
    "letting slots go ahead of a backfill": (
        (decide, "_goes_last", backfills_first), "slow", f"{RECOVERY} Queue backfill", "order"
    ),
    "giving a run its request's values": (
        (OpenRequest, "inputs", gives(RunInputs())), "slow", f"{RECOVERY} parameters single",
        "variables"
    ),
    "a follow-up's wait for its release": (
        (OpenRequest, "of", released_at_once), "crash_often", f"{RECOVERY} onSuccess",
        "stray variables"
    ),
    "that release": (
        (reconcile.outbox, "release_requests", gives(None)), "crash_often", f"{RECOVERY} onSuccess",
        "stuck"
    ),
    "clearing away a request that nothing releases": (
        (reconcile.outbox, "delete_unreleased_requests", awaits(None)), "slow",
        f"{RECOVERY} mistake", "stuck"
    ),
    "a follow-up for turning unhealthy": (
        (writing, "pass_on_unhealthy", gives(None)), "slow",
        f"{RECOVERY} onFailure expectSuccessWithin", "unfollowed"
    ),
    "remembering each value of the trigger annotation": (
        (triggers, "_values", only_the_last_value), "slow", f"{RECOVERY} quick_triggers",
        "untriggered"
    ),
}  # fmt: skip


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_it_notices_the_loss_of(safeguard, monkeypatch):
    removal, faults, only, expected = SAFEGUARDS[safeguard]

    def outcome(seed):
        try:
            simulate(seed, faults=faults, only=only)
        except Exception as error:
            return error.kind if isinstance(error, Violation) else repr(error)
        return None

    with monkeypatch.context() as patch:
        patch.setattr(*removal)
        seed = next((seed for seed in range(SEEDS) if outcome(seed) in expected.split()), None)
    assert seed is not None
    assert outcome(seed) is None
