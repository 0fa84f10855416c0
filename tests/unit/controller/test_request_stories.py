"""Attempts and requests at moments that the simulation's seeds seldom hit, on virtual time."""

import asyncio

from periodicjob.api.times import parse_time
from simulation.script import play_script
from simulation.specs import template

SPEC = {"every": "1m", "engine": "Operator", "jobTemplate": template()}


def status(sim):
    return sim.server.find("periodicjobs", "tick")["status"]


def test_a_job_that_fails_after_timers_got_the_schedule_is_counted():
    spec = SPEC | {"concurrencyPolicy": "Allow", "retry": {"limit": 1, "delay": "1s"}}

    async def story(sim, owner):
        owner.specs.work = lambda _: (15, False)
        await asyncio.sleep(2)
        owner.trigger()
        await asyncio.sleep(3)
        owner._write(spec | {"engine": "InPod"})
        await asyncio.sleep(25)
        assert status(sim)["ledger"]["holder"] == "InPod"
        assert status(sim)["totals"]["failed"] == 1
        [request] = sim.server.all("periodicjobruns")
        assert request["status"]["lastRun"]["result"] == "Failed"

    play_script(spec, story)


def test_timers_are_told_of_a_job_that_succeeds_after_they_got_the_schedule():
    spec = SPEC | {"concurrencyPolicy": "Allow", "lastSuccessEnv": "LAST_SUCCESS"}

    async def story(sim, owner):
        owner.specs.work = lambda _: (15, True)
        await asyncio.sleep(2)
        owner.trigger()
        await asyncio.sleep(3)
        owner._write(spec | {"engine": "InPod"})
        await asyncio.sleep(55)
        by_job, by_timer = owner.resource.audit.started
        assert parse_time(by_timer.variables["LAST_SUCCESS"]) == by_job.key.slot

    play_script(spec, story)


def test_a_success_that_a_late_watch_has_yet_to_show_is_not_retried():
    spec = SPEC | {"every": "10s", "pendingTimeout": "5s", "concurrencyPolicy": "Allow"}
    spec |= {"retry": {"limit": 1, "delay": "1s"}}
    spec["jobTemplate"] = template(ttlSecondsAfterFinished=0)

    async def story(sim, owner):
        owner.specs.work = lambda _: (0.1, True)
        await asyncio.sleep(6)
        sim.disturbances.add(60)
        for plural in ("jobs", "pods"):
            sim.server.stall_cache(plural, 25)
        await asyncio.sleep(35)
        assert [each.attempt for each in owner.resource.audit.started] == [1] * 4
        assert status(sim)["totals"]["succeeded"] == 4

    play_script(spec, story)


def test_a_trigger_that_is_set_right_after_creation_gets_its_run():
    async def story(sim, owner):
        owner.specs.work = lambda _: (0.1, True)
        owner.trigger()
        await asyncio.sleep(5)
        assert status(sim)["totals"]["succeeded"] == 1

    play_script(SPEC, story)
