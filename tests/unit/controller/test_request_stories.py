"""Attempts and requests at moments that the simulation's seeds seldom hit, on virtual time."""

import asyncio

from harness import job_template
from simulation.script import play_script

SPEC = {
    "every": "1m",
    "engine": "Operator",
    "jobTemplate": job_template(container={"name": "work", "command": ["work"]}),
}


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
