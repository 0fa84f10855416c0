"""What takes minutes to show of timers and their reports, on the simulation's virtual time."""

import asyncio
from itertools import islice

import pytest

from harness import condition, job_template
from harness.local_timers import sidecar_job
from periodicjob.api.status import Totals
from periodicjob.api.timers import REPORT_LEASES
from periodicjob.controller.engines.inpod import leases
from periodicjob.controller.engines.inpod.engine import InPodEngine
from simulation.losses import SOMEBODY
from simulation.programs import Container, Operator
from simulation.scenario import simulate
from simulation.script import play_script
from simulation.specs import Specs


def status(sim):
    return sim.server.find("periodicjobs", "tick")["status"]


def ready(sim):
    return condition(status(sim), "Ready")


def timers(sim):
    return [each for each in sim.programs if isinstance(each, Container) and not each.dead]


def own_pods(**in_pod):
    template = job_template(container={"name": "work"})
    return {"every": "10s", "engine": "InPod", "inPod": in_pod, "jobTemplate": template}


@pytest.mark.parametrize("scope", ["Leader", "EveryReplica"])
def test_a_sidecar_that_nobody_carries_is_unhealthy_and_blocks_no_sync(scope):
    spec = sidecar_job("tick", scope, schedule="0 3 * * *")["spec"]

    async def story(sim, owner):
        await asyncio.sleep(280)
        assert condition(status(sim), "Healthy")["status"] == "True"
        await asyncio.sleep(70)
        healthy = condition(status(sim), "Healthy")
        assert (ready(sim)["status"], healthy["reason"]) == ("True", "NoSidecar")
        assert "no pod with the ServiceAccount default carries" in healthy["message"]
        owner._write(spec | {"suspend": True})
        await asyncio.sleep(1000)
        assert condition(status(sim), "Healthy")["status"] == "True"

    play_script(spec, story)


@pytest.mark.parametrize("scope", ["Leader", "EveryReplica"])
def test_own_pods_are_silent_while_they_are_cut_off_and_not_in_a_rollout(scope):
    spec = own_pods(scope=scope)

    async def story(sim, owner):
        seen = set()
        await asyncio.sleep(20)
        sim.server.listeners["periodicjobs"].append(lambda *_: seen.add(ready(sim)["reason"]))
        owner._write(spec | {"scheduledTimeEnv": "SLOT"})
        await asyncio.sleep(200)
        assert seen == {"Progressing", "Scheduled"}
        sim.disturbances.add()  # So that the audit allows for what the cut costs.
        for timer in timers(sim):
            timer.link.cut_until = sim.loop.seconds + 100
        await asyncio.sleep(60)
        assert ready(sim)["reason"] == "TimersSilent"
        await asyncio.sleep(80)
        assert ready(sim)["status"] == "True"

    play_script(spec, story)


async def counted_and_run(sim, owner, spec):
    owner._write(spec | {"suspend": True})
    await asyncio.sleep(90)
    totals = status(sim)["totals"]
    return totals["succeeded"] + totals["failed"], len(owner.resource.audit.executions)


def test_spread_reports_are_counted_once_across_a_rollback_and_an_upgrade(monkeypatch):
    monkeypatch.setattr(leases, "_MAX_REPORTS", 3)
    spec = own_pods(scope="EveryReplica", replicas=4)

    async def story(sim, owner):
        await asyncio.sleep(60)
        assert len(sim.server.all("leases")) == REPORT_LEASES + 2

        async def as_release_one(engine, ctx, observe=InPodEngine.observe):
            """It drops the fields of the ledger that it does not know."""
            ctx.ledger.timers.report_leases, ctx.ledger.timers.pooled = 0, Totals()
            return await observe(engine, ctx)

        await counted_and_run(sim, owner, spec)
        with monkeypatch.context() as patch:
            patch.setattr(InPodEngine, "observe", as_release_one)
            patch.setattr(leases.TimerLeases, "is_main_full", lambda _: False)
            owner._write(spec)
            await asyncio.sleep(60)
            assert len(sim.server.all("leases")) == 2
        await asyncio.sleep(60)
        assert len(sim.server.all("leases")) == REPORT_LEASES + 2
        counted, run = await counted_and_run(sim, owner, spec)
        assert counted == run > 60

    play_script(spec, story)


def test_a_replica_on_a_silent_node_holds_up_no_edit_and_counts_once_if_it_returns():
    spec = own_pods(scope="EveryReplica")

    async def story(sim, owner):
        await asyncio.sleep(60)
        sim.disturbances.add()
        timer = timers(sim)[0]
        timer.link.cut_until = sim.loop.seconds + 300
        evicted = {"metadata": {"deletionTimestamp": sim.server.timestamp()}}
        sim.server.patch("pods", timer.pod.body["metadata"]["name"], evicted)
        await asyncio.sleep(100)
        owner._write(spec | {"jitter": "1s"})
        await asyncio.sleep(150)
        assert ready(sim)["status"] == "True"
        await asyncio.sleep(70)
        timer.pod.stop(10)
        counted, run = await counted_and_run(sim, owner, spec)
        assert counted == run
        assert len(status(sim)["ledger"]["timers"]["seen"]) == 3

    play_script(spec, story)


def test_a_term_does_not_end_without_the_reports_that_the_cache_has_yet_to_show():
    async def story(sim, owner):
        [operator] = [each for each in sim.programs if isinstance(each, Operator)]
        operator.link.lag["leases"] = 15
        sim.disturbances.add()
        await asyncio.sleep(10)
        [slot] = {key.slot for key in owner.resource.audit.executions}
        owner._write(own_pods(scope="Leader"))
        await asyncio.sleep(60)
        assert sum(each.key.slot == slot for each in owner.resource.audit.started) == 2

    play_script(own_pods(scope="EveryReplica"), story)


def test_timers_whose_config_is_deleted_along_with_the_last_valid_spec_are_unhealthy():
    spec = own_pods(scope="EveryReplica")

    async def story(sim, owner):
        await asyncio.sleep(20)
        sim.disturbances.add()
        [operator] = [each for each in sim.programs if isinstance(each, Operator)]
        operator.kill()
        sim.actor = SOMEBODY
        sim.server.delete("configmaps", "tick-periodicjob")
        sim.actor = None
        owner._write(spec | {"timeZone": "Nowhere"}, valid=False)
        await asyncio.sleep(60)
        assert condition(status(sim), "Healthy")["reason"] == "NoValidSpec"

    play_script(spec, story)


def test_slots_are_lost_and_not_skipped_if_the_spec_is_gone_along_with_the_reports():
    spec = own_pods(scope="Leader")

    async def story(sim, owner):
        await asyncio.sleep(20)
        sim.disturbances.add()
        [operator] = [each for each in sim.programs if isinstance(each, Operator)]
        operator.kill()
        sim.actor = SOMEBODY
        for plural in "configmaps", "leases":
            sim.server.delete(plural, "tick-periodicjob")
        sim.actor = None
        owner._write(spec | {"suspend": True})
        await asyncio.sleep(60)
        assert status(sim)["totals"]["lost"]

    play_script(spec, story)


def test_a_further_lease_that_is_deleted_begins_a_new_term(monkeypatch):
    monkeypatch.setattr(leases, "_MAX_REPORTS", 3)
    spec = own_pods(scope="EveryReplica", replicas=4)

    async def story(sim, owner):
        await asyncio.sleep(60)
        sim.disturbances.add()
        sim.actor = SOMEBODY
        sim.server.delete("leases", "tick-periodicjob-7")
        sim.actor = None
        await asyncio.sleep(60)
        assert status(sim)["ledger"]["timers"]["term"] == 2
        counted, run = await counted_and_run(sim, owner, spec)
        owner._write(spec)
        await asyncio.sleep(30)
        more_counted, more_run = await counted_and_run(sim, owner, spec)
        assert counted <= run
        assert more_counted - counted == more_run - run > 0

    play_script(spec, story)


def test_the_guarantees_hold_with_every_report_spread(monkeypatch):
    monkeypatch.setattr(leases, "_MAX_REPORTS", 1)
    seeds = (n for n in range(1000) if "EveryReplica" in repr(Specs(f"{n}/tick", 10, [])._choices))
    for seed in islice(seeds, 15):
        simulate(seed)
