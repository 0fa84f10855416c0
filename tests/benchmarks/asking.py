"""Requests and follow-ups: python tests/benchmarks/asking.py [latency[=FLEET]] [backfill] [many]

On a control plane without a node. The benchmark ends each Job itself, by way of `managedBy`, so
that the Job controller's 20 requests a second are not what is measured.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager

from benchmarks.fleet import apply_fleet, settle
from benchmarks.rig import (
    connect,
    cpu_seconds,
    create_all,
    first_seen,
    if_ready,
    is_held,
    megabytes,
    namespace_on,
    percentile,
    report,
    running_operator,
    until,
)
from harness import Options, job_template, periodic_job, run_request
from periodicjob.api.times import format_time, parse_time
from periodicjob.kube.cache import Change, Informer
from periodicjob.kube.kinds import JOB, PERIODIC_JOB, PERIODIC_JOB_RUN
from periodicjob.manifests.jobs import DUE_TIME

SAMPLES = 300
BACKFILL_SLOTS = 100_000
BACKFILL_SECONDS = 120
MANY = 1000
TEMPLATE = job_template(job={"managedBy": "example.com/benchmark"})


class Jobs:
    """When each Job was first seen, and first seen started, by its PeriodicJob's name."""

    def __init__(self, api, namespace, end_at_once):
        self._api, self._namespace, self._end_at_once = api, namespace, end_at_once
        self.created, self.started, self._tasks = {}, {}, set()

    def see(self, change, job):
        meta, now = job["metadata"], time.time()
        owner = meta["labels"]["periodicjob.io/name"]
        self.created.setdefault(owner, {}).setdefault(meta["name"], now)
        started = self.started.setdefault(owner, {})
        if change is Change.SEEN and not is_held(job) and meta["name"] not in started:
            started[meta["name"]] = now, parse_time(meta["annotations"][DUE_TIME]) / 1000
            if owner in self._end_at_once:
                self._tasks.add(task := asyncio.create_task(self.end(meta["name"])))
                task.add_done_callback(self._tasks.discard)

    async def end(self, name):
        now = format_time(int(time.time()) * 1000)
        facts = {"status": "True", "lastTransitionTime": now}
        conditions = [{"type": kind} | facts for kind in ("SuccessCriteriaMet", "Complete")]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        await self._api.patch(JOB, self._namespace, name, {"status": status}, subresource="status")

    def count(self, owner):
        return len(self.started.get(owner, ()))

    def last(self, owner):
        """The newest Job's name, and when it was created and started."""
        name, (started, _) = next(reversed(self.started[owner].items()))
        return name, self.created[owner][name], started


@asynccontextmanager
async def running(api, kube, end_at_once, **specs):
    """Create these PeriodicJobs, and follow their Jobs."""
    jobs, label = (
        Jobs(api, kube.namespace, end_at_once),
        f"periodicjob.io/name in (bare,{','.join(specs)})",
    )
    selector = {"labelSelector": label}
    informer = Informer(api, JOB, kube.namespace, selector, dict, jobs.see, metadata_only=True)
    task = asyncio.create_task(informer.run())
    await informer.synced.wait()
    bodies = [periodic_job(name, jobTemplate=TEMPLATE, **spec) for name, spec in specs.items()]
    for body in bodies:
        body["metadata"]["labels"] = {"measured": ""}
    watch = first_seen(
        api, PERIODIC_JOB, kube.namespace, if_ready, whole=True, labelSelector="measured"
    )
    async with watch as ready:
        await create_all(api, PERIODIC_JOB, kube.namespace, bodies)
        await until(lambda: specs.keys() <= ready.keys(), 60)
    try:
        yield jobs
    finally:
        task.cancel()


def report_times(what, seconds, target=""):
    median, p99 = (1000 * percentile(seconds, share) for share in (0.5, 0.99))
    report(what, f"{median:.0f} ms; p99 {p99:.0f} ms", target)


async def create_bare_job(api, kube, number):
    labels, notes = {"periodicjob.io/name": "bare"}, {DUE_TIME: format_time(0)}
    metadata = {"name": f"bare-{number}", "labels": labels, "annotations": notes}
    body = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": TEMPLATE["spec"]}
    await create_all(api, JOB, kube.namespace, [body], 1)


async def latency(api, kube, operator, fleet):
    """From just before the write that asks, until a watch shows the Job."""
    if fleet:
        await apply_fleet(api, kube, fleet, 0)
    await settle(operator)
    manual = {"schedule": "@manual"}
    specs = {"first": manual | {"onSuccess": ["second"]}, "second": manual}
    times = {"first": [], "second": [], "bare": []}
    async with running(api, kube, {"second"}, **specs) as jobs:

        async def sample(owner, cause):
            number, began = jobs.count(owner), time.time()
            await cause
            await until(lambda: jobs.count(owner) > number, 30)
            name, created, started = jobs.last(owner)
            times[owner].append((created - began, started - began))
            await asyncio.sleep(0.15)
            return name

        async def as_bare_client(number):
            """The limit: end one Job, and as soon as that is answered, create the next."""
            await jobs.end(f"bare-{number}")
            await create_bare_job(api, kube, number + 1)

        await create_bare_job(api, kube, 0)
        for number in range(SAMPLES):
            asking = create_all(api, PERIODIC_JOB_RUN, kube.namespace, [run_request("first")], 1)
            await sample("second", jobs.end(await sample("first", asking)))
            await sample("bare", as_bare_client(number))
    report_times(f"Beside {fleet:,}: bare client", [created for created, _ in times["bare"]])
    for owner, what in ("first", "request"), ("second", "a run's end"):
        created, started = zip(*times[owner], strict=True)
        report_times(f"Beside {fleet:,}: {what} to Job created", created, "p99 50 ms")
        report_times(f"Beside {fleet:,}: {what} to Job started", started)


async def backfill(api, kube, operator):
    """Part of the largest backfill, beside a resource that runs each second."""
    specs = {
        "etl": {"every": "1m", "suspend": True, "concurrencyPolicy": "Allow"},
        "canary": {"every": "1s", "concurrencyPolicy": "Allow"},
    }
    async with running(api, kube, specs.keys(), **specs) as jobs:

        async def lateness(seconds):
            before = jobs.count("canary")
            await asyncio.sleep(seconds)
            return [seen - due for seen, due in list(jobs.started["canary"].values())[before:]]

        await asyncio.sleep(3)
        report_times("Another resource's lateness, alone", await lateness(30))
        last = int(time.time()) // 60 * 60_000 - 60_000
        span = {"from_": format_time(last - (BACKFILL_SLOTS - 1) * 60_000), "to": format_time(last)}
        kube.create(run_request("etl", "all", maxActive=10, **span))
        late, parts = [], 4
        for _ in range(parts):
            late += await lateness(BACKFILL_SECONDS / parts)
            size, done = len(json.dumps(kube.status("etl"))), kube.get("pjr", "all")["status"]
            figure = f"{megabytes(operator.process):.1f} MB; status {size / 1000:.1f} KB"
            report(f"Backfill, {done['succeeded']:,} of {done['total']:,} done", figure, "constant")
        report_times("Another resource's lateness, during the backfill", late)
        kube.delete("pj")


async def many(api, kube, operator):
    """Requests that are all made at once, under a policy that lets one run at a time, and Allow."""

    def if_ended(request):
        phase = request["status"]["phase"]
        return phase not in ("Pending", "Running") and (request["metadata"]["name"], phase)

    for policy in "Skip", "Allow":
        name = policy.lower()
        spec = {name: {"schedule": "@manual", "concurrencyPolicy": policy}}
        kube.delete("pjr")
        async with (
            running(api, kube, {name}, **spec) as jobs,
            first_seen(api, PERIODIC_JOB_RUN, kube.namespace, if_ended, whole=True) as ended,
        ):
            began, cpu = time.time(), cpu_seconds(operator.process)
            requests = (run_request(name) for _ in range(MANY))
            await create_all(api, PERIODIC_JOB_RUN, kube.namespace, requests, 32)
            await until(lambda ended=ended: len(ended) == MANY, 600)
            seconds, cpu = time.time() - began, cpu_seconds(operator.process) - cpu
        succeeded = Counter(phase for _, phase in ended)["Succeeded"]
        figure = (
            f"{succeeded:,} succeeded, {jobs.count(name):,} Jobs, {seconds:.0f} s ({cpu:.0f} s CPU)"
        )
        report(f"{MANY:,} requests at once under {policy}", figure, "all run")


async def measure(cluster, kube, operator, case):
    name, _, fleet = case.partition("=")
    async with connect(cluster) as api:
        if name == "latency":
            await latency(api, kube, operator, int(fleet or 10_000))
        else:
            await {"backfill": backfill, "many": many}[name](api, kube, operator)


if __name__ == "__main__":
    for case in sys.argv[1:] or ["latency", "backfill", "many"]:
        with namespace_on(Options()) as (cluster, kube), running_operator(cluster, kube) as process:
            asyncio.run(measure(cluster, kube, process, case))
