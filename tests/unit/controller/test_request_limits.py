"""Requests at their limits, and with an API server that fails them alone. On virtual time."""

import asyncio
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from harness import condition, job_template
from periodicjob.api.times import DAY, format_time
from periodicjob.kube.errors import NO_ANSWER, ApiError
from simulation.network import Link
from simulation.script import play_script

OPERATOR = {"engine": "Operator", "jobTemplate": job_template(container={"name": "work"})}


@pytest.fixture
def play(monkeypatch):
    """Play a story without the audit, which knows only the requests that it has made itself."""
    for name in "Audit", "Losses", "Accounts", "Eras", "Attempts", "Alarms", "Triggers":
        monkeypatch.setattr(f"simulation.owner.{name}", MagicMock())
    for name in "Requests", "FollowUps":
        monkeypatch.setattr(f"simulation.scenario.{name}", MagicMock())

    def play(story, **spec):
        async def with_view(sim, owner):
            server = sim.server

            def request(name, **spec):
                fields = {key.rstrip("_"): value for key, value in spec.items()}
                body = {"metadata": {"name": name}, "spec": {"periodicJob": "tick", **fields}}
                server.create("periodicjobruns", body)

            def work(succeeds=True, seconds=1):
                owner.specs.work = lambda _: (seconds, succeeds)

            def status():
                return server.find("periodicjobs", "tick")["status"]

            def follow_ups():
                requests = server.all("periodicjobruns")
                return [each for each in requests if each["spec"]["periodicJob"] != "tick"]

            work()
            await asyncio.sleep(3)
            tick = SimpleNamespace(
                request=request,
                work=work,
                status=status,
                follow_ups=follow_ups,
                health=lambda: condition(status(), "Healthy")["reason"],
                status_of=lambda name: server.find("periodicjobruns", name)["status"],
                yesterday=format_time(sim.loop.now() - DAY),
                trigger=owner.trigger,
                sim=sim,
            )
            await story(tick)

        play_script(OPERATOR | spec, with_view)

    return play


@pytest.fixture
def failing(monkeypatch):
    """The writes to requests whose paths have `part` fail with `status`, after `seconds`."""
    fault, send = SimpleNamespace(part=None, status=NO_ANSWER, seconds=0.01), Link.send

    async def interfere(link, request):
        if fault.part and fault.part in request.path and request.method != "GET":
            await asyncio.sleep(fault.seconds)
            raise ApiError(fault.status, "a webhook is in the way")
        return await send(link, request)

    monkeypatch.setattr(Link, "send", interfere)
    return fault


def test_a_request_that_cannot_be_written_holds_up_no_other(play, failing):
    async def story(tick):
        failing.part, failing.status = "periodicjobruns/first", 422
        tick.request("first"), tick.request("second")
        await asyncio.sleep(10)
        assert (tick.status_of("second")["phase"], tick.health()) == (
            "Succeeded",
            "RequestWritesFailing",
        )
        failing.part = None
        await asyncio.sleep(40)
        assert (tick.status_of("first")["phase"], tick.health()) == ("Succeeded", "AsExpected")

    play(story, schedule="@manual")


def test_writes_to_requests_that_hang_cost_no_slot_and_are_told_of(play, failing):
    async def story(tick):
        failing.part, failing.seconds = "periodicjobruns", 15
        tick.trigger()
        await asyncio.sleep(300)
        status = tick.status()
        assert (status["totals"]["missed"], tick.health()) == (0, "RequestWritesFailing")
        assert status["totals"]["succeeded"] == 31  # Thirty slots, and the trigger.
        failing.part = None
        await asyncio.sleep(60)
        assert len(tick.follow_ups()) == tick.status()["totals"]["succeeded"]
        assert tick.health() == "AsExpected"

    play(story, every="10s", onSuccess=["report"])


def test_a_backfill_from_1970_that_waits_leaves_status_readable(play):
    async def story(tick):
        tick.work(seconds=30)
        tick.request("first", from_="2026-01-01T00:00:00Z", to=tick.yesterday, maxActive=20)
        await asyncio.sleep(3)
        tick.request("second", from_="1970-01-01T00:00:00Z", to=tick.yesterday)
        await asyncio.sleep(3)
        tick.sim.server.patch("periodicjobs", "tick", {"metadata": {"labels": {"a": "b"}}})
        await asyncio.sleep(70)
        assert (tick.health(), tick.status()["totals"]["succeeded"]) == ("AsExpected", 2)

    play(story, every="1d", concurrencyPolicy="Allow", maxActive=1)


def test_a_backfill_finds_a_slot_that_is_decades_into_its_range(play):
    async def story(tick):
        tick.request("far", from_="1980-01-01T00:00:00Z", to=tick.yesterday)
        await asyncio.sleep(10)
        assert tick.status_of("far")["lastRun"]["scheduledTime"] == "2026-04-02T00:00:00Z"
        assert tick.status_of("far")["phase"] == "Succeeded"

    play(story, every="1d", only=[{"dates": ["2026-04-02", "2030-01-01"]}])


def test_a_run_for_a_time_to_come_is_not_the_last_success(play):
    async def story(tick):
        tick.request("past", for_=tick.yesterday), tick.request("typo", for_="2072-01-01T00:00:00Z")
        await asyncio.sleep(10)
        assert tick.status()["totals"]["succeeded"] == 2
        assert tick.status()["lastSuccessfulScheduledTime"] == tick.yesterday

    play(story, schedule="@manual", lastSuccessEnv="LAST")


def test_a_requested_run_between_attempts_does_not_stop_after_finish(play):
    async def story(tick):
        tick.work(succeeds=False)
        tick.request("fails")
        await asyncio.sleep(4)
        tick.work()
        await asyncio.sleep(100)
        assert tick.status_of("fails")["lastRun"]["result"] == "Retrying"
        assert tick.status()["totals"]["succeeded"] >= 8

    play(story, afterFinish="10s", retry={"limit": 1, "delay": "10m"})


def test_attempts_that_cannot_start_turn_the_resource_unhealthy_once(play):
    async def story(tick):
        server, failed = tick.sim.server, set()
        tick.request("stuck")
        while tick.status_of("stuck")["phase"] != "Failed":
            await asyncio.sleep(10)
            for name in {
                pod["metadata"]["ownerReferences"][0]["name"] for pod in server.all("pods")
            } - failed:
                failed.add(name)
                server.delete("jobs", name)
        await asyncio.sleep(1)
        sources = [each["status"]["origin"]["source"] for each in tick.follow_ups()]
        assert (len(failed), ["run" in each for each in sources]) == (4, [False, True])

    missing = job_template(container={"name": "work", "image": "missing"})
    retry = {"limit": 3, "delay": "30s"}
    play(story, schedule="@manual", retry=retry, onFailure=["page"], jobTemplate=missing)


def test_a_cancelled_request_does_not_wait_for_ever_for_a_run_that_cannot_start(play):
    async def story(tick):
        tick.request("stuck")
        await asyncio.sleep(100)
        assert tick.status_of("stuck")["phase"] == "Running"
        tick.sim.server.patch("periodicjobruns", "stuck", {"spec": {"cancel": True}})
        await asyncio.sleep(60)
        assert (tick.status_of("stuck")["phase"], tick.status()["activeCount"]) == ("Failed", 0)

    missing = job_template(container={"name": "work", "image": "missing"})
    play(story, schedule="@manual", pendingTimeout="30s", jobTemplate=missing)


def test_the_follow_up_of_the_failure_that_begins_a_pause_says_so(play):
    async def story(tick):
        tick.work(succeeds=False)
        await asyncio.sleep(200)
        texts = [each["status"]["origin"]["source"]["text"] for each in tick.follow_ups()]
        assert ["the schedule is paused" in text for text in texts] == [False, True]

    play(story, every="30s", pauseAfterFailures=2, onFailure=["page"])


def test_a_backfill_waits_for_its_follow_ups_and_other_events_are_dropped(play, monkeypatch):
    monkeypatch.setattr("periodicjob.controller.requests.events.MAX_WAITING_FOLLOW_UPS", 5)

    async def story(tick):
        tick.request("all", from_="2026-01-01T00:00:00Z", to="2026-01-08T00:00:00Z")
        await asyncio.sleep(30)
        status = tick.status_of("all")
        assert (status["succeeded"], status["reason"]) == (5, "WaitingForFollowUps")
        assert tick.health() == "AsExpected"
        tick.request("single")
        await asyncio.sleep(5)
        assert (len(tick.follow_ups()), tick.health()) == (5, "FollowUpsDropped")
        for each in tick.follow_ups():
            tick.sim.server.delete("periodicjobruns", each["metadata"]["name"])
        await asyncio.sleep(3600)
        assert (tick.status_of("all")["phase"], len(tick.follow_ups())) == ("Succeeded", 3)
        assert tick.health() == "AsExpected"

    play(story, every="1d", onSuccess=["missing"])
