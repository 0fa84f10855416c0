"""EveryReplica with a thousand pods, whose timers run in this process."""

import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUSYBOX, condition, eventually
from harness.local_timers import Journal, Work, connect, pod_for, sidecar_job, until
from periodicjob.api.timers import CONFIG_KEY, REPORT_PREFIX, TimerConfig, report_leases
from periodicjob.kube.client import Api
from periodicjob.timer.every_replica import EveryReplicaSession
from periodicjob.timer.term import Term

PODS = 1000
CHILD = "each-periodicjob"


class FewConnections:
    """One process can't make a thousand TLS handshakes in the time that a request is given."""

    def __init__(self, transport):
        self._transport, self._places = transport, asyncio.Semaphore(16)

    async def send(self, request):
        async with self._places:
            return await self._transport.send(request)


def create_pod(kube, name):
    spec = {"containers": [{"name": "app", "image": BUSYBOX}], "schedulerName": "none"}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def reports(kube):
    notes = (lease["metadata"].get("annotations", {}) for lease in kube.list("Lease"))
    return [key for each in notes for key in each if key.startswith(REPORT_PREFIX)]


@pytest.mark.long
@pytest.mark.own_cluster
@pytest.mark.timeout(1200)
def test_a_thousand_replicas_are_counted_exactly_in_a_small_status(cluster, kube, operator):
    works = {f"app-{number}": Work(succeeds=number % 10 == 0) for number in range(PODS)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: create_pod(kube, name), works))
    kube.create(sidecar_job("each", "EveryReplica", every="30s"))

    def config():
        return TimerConfig.model_validate_json(kube.get("ConfigMap", CHILD)["data"][CONFIG_KEY])

    def totals():
        return +Counter(kube.status("each")["totals"])

    def done():
        return sum((work.results for work in works.values()), Counter())

    async def follow_orders(terms):
        while True:
            if (newest := await asyncio.to_thread(config)) != terms[0].config:
                for term in terms:
                    term.update_config(newest)
            await asyncio.sleep(0.5)

    async def live():
        first = await until(lambda: config().start and config())
        terms = [Term(first) for _ in works]
        async with connect(cluster, kube.namespace) as api, asyncio.TaskGroup() as tasks:
            shared = Api(FewConnections(api.transport), api.timeout)
            following = tasks.create_task(follow_orders(terms))
            for (name, work), term in zip(works.items(), terms, strict=True):
                pod = pod_for(shared, kube.namespace, name, work)
                tasks.create_task(EveryReplicaSession(pod, term, Journal()).run())
                await asyncio.sleep(0.005)
                if name == "app-80":
                    # These are more failing pods than one Lease has room for.
                    await until(lambda: terms[0].config.report_leases)
            await until(lambda: min(len(work.slots) for work in works.values()) >= 2)
            # A new operator has only the stored status to go by.
            await asyncio.to_thread(operator.restart)
            await until(lambda: len(reports(kube)) == PODS + 1)
            kube.patch("pj", "each", {"spec": {"suspend": True}})
            await until(lambda: all(term.config.spec.get("suspend") for term in terms))
            await until(lambda: totals()["failed"] == done()["failed"])
            status = kube.status("each")
            assert len(json.dumps(status)) < 32 << 10
            assert condition(status, "Ready")["status"] == "True"
            assert status["lastRun"]["pod"] in works
            following.cancel()
            for term in terms:
                term.end(superseded=False)

    asyncio.run(live())
    kube.delete("Pod")
    eventually(lambda: reports(kube) == [f"{REPORT_PREFIX}leader"], 360, interval=1)
    assert (totals()["succeeded"], totals()["failed"]) == (done()["succeeded"], done()["failed"])
    assert totals()["lost"] == 0
    assert [
        (rule["resourceNames"], rule["verbs"]) for rule in kube.get("Role", CHILD)["rules"]
    ] == [
        ([CHILD], ["list", "watch"]),
        ([CHILD], ["get", "list", "watch", "patch"]),
        (report_leases("each"), ["patch"]),
    ]
    assert "TimersSilent" not in operator.log()
