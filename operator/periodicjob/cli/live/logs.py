"""`periodicjob logs`."""

import re
import sys

import click

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.spec import Engine
from periodicjob.api.status import Result, Run, Status
from periodicjob.api.timers import leader_report
from periodicjob.api.times import format_time, parse_time
from periodicjob.cli.cluster import Cluster, NameParam, annotations, on_cluster
from periodicjob.cli.reading import live_status
from periodicjob.cli.terminal import CommandError, escape_controls, say, style
from periodicjob.kube.kinds import LEASE, PERIODIC_JOB, POD
from periodicjob.kube.transport import Request
from periodicjob.runs.variables import RUN_ID

_SIDECAR = "periodicjob"
_STREAM_SECONDS = 366 * 24 * 3600
_TIMER_TAIL = 100
_LOG_LAG = 50
"""Milliseconds from a run's end until the runtime has stamped its last line."""
_HARMLESS = re.compile(r"(\x1b\[[0-9;]*m|\t|\r$)")


@click.command()
@click.argument("name", type=NameParam())
@click.option("-f", "--follow", is_flag=True, help="Go on printing as it writes.")
@click.option("--failed", is_flag=True, help="Of the latest failed run.")
@click.option("--run", "run_id", metavar="ID", help="Of this run, as `history` lists it.")
@click.option("-c", "--container", help="Default: one that failed, or else the main one.")
@click.option("--tail", type=int, help="Only the last lines; -1 for all. Default: 100 of a timer.")
@on_cluster
async def logs(
    cluster: Cluster,
    name: str,
    follow: bool,
    failed: bool,
    run_id: str | None,
    container: str | None,
    tail: int | None,
) -> None:
    """Print the output of the latest run, or of the leading timer."""
    status = live_status.status_of(await cluster.get(PERIODIC_JOB, name))
    run, pod, params = None, None, {}
    if status.engine == Engine.IN_POD and not (failed or run_id):
        pod = await _leader_pod(cluster, name)
        tail = _TIMER_TAIL if tail is None else tail
    if not pod:
        run = _choose_run(name, status, failed, run_id)
        pod = await _pod_of(cluster, run)
    if follow:
        pod = await cluster.until(POD, pod, _has_started, None) or pod
        params["follow"] = "true"
    if tail is not None and tail >= 0:
        params["tailLines"] = str(tail)

    until = None
    if run and not run.job and (failed or run_id) and run.start_time:
        # A timer's log holds all its runs.
        params |= {"sinceTime": format_time(run.start_time), "timestamps": "true"}
        until = run.completion_time and run.completion_time + _LOG_LAG
    pod_name, params["container"] = pod["metadata"]["name"], container or _container_of(pod)
    source = f"pod {pod_name}, container {params['container']}"
    say(
        style(f"Run {run.id} ({run.result}): {source}" if run else f"Leader: {source}", dim=True),
        err=True,
    )

    path = POD.path(cluster.namespace, pod_name, "log")
    async for line in cluster.api.transport.lines(
        Request("GET", path, _STREAM_SECONDS, params, accept="*/*")
    ):
        if run and "timestamps" in params:
            stamp, _, line = line.partition(b" ")
            written = parse_time(stamp.decode())
            if until and written > until:
                break
            if written < (run.start_time or 0):
                continue
        _print(line)


def _print(line: bytes) -> None:
    if sys.stdout.isatty():
        # Colours are fine, but a job must not be able to work the reader's terminal.
        pieces = _HARMLESS.split(line.decode(errors="replace"))
        click.echo(
            "".join(each if at % 2 else escape_controls(each) for at, each in enumerate(pieces))
        )
    else:
        click.echo(line)


async def _leader_pod(cluster: Cluster, name: str) -> Json | None:
    report = leader_report(await cluster.api.get(LEASE, cluster.namespace, names.child_name(name)))
    if report and report.pod and re.fullmatch(r"[a-z0-9][-.a-z0-9]*", report.pod):
        return await cluster.api.get(POD, cluster.namespace, report.pod)
    return None


def _choose_run(name: str, status: Status, failed: bool, run_id: str | None) -> Run:
    for run in live_status.known_runs(status):
        wanted = run.id == run_id if run_id else not failed or run.result is Result.FAILED
        if wanted and run.count is None:
            return run
    what = f"run {run_id}" if run_id else "failed run" if failed else "run"
    raise CommandError(f"{name} has no {what} that started; see `periodicjob history {name}`")


async def _pod_of(cluster: Cluster, run: Run) -> Json:
    if run.pod and (pod := await cluster.api.get(POD, cluster.namespace, run.pod)):
        return pod
    if run.job:
        selector = f"batch.kubernetes.io/job-name={run.job}"
        if pods := await cluster.api.list(POD, cluster.namespace, labelSelector=selector):
            return max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
    state = "no longer has a pod" if live_status.has_ended(run) else "has no pod yet"
    raise CommandError(
        ": ".join(filter(None, (f"run {run.id} ({run.result}) {state}", live_status.cause_of(run))))
    )


def _has_started(pod: Json) -> bool:
    return bool(pod["status"].get("phase") != "Pending" or _failed_container(pod))


def _failed_container(pod: Json) -> str | None:
    status = pod["status"]
    sidecars = [
        each["name"] for each in pod["spec"].get("initContainers", ()) if each.get("restartPolicy")
    ]
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if each["state"].get("terminated", {}).get("exitCode") and each["name"] not in sidecars:
            return str(each["name"])
    return None


def _container_of(pod: Json) -> str:
    containers: list[str] = [each["name"] for each in pod["spec"]["containers"]]
    if _SIDECAR in containers:
        return _SIDECAR
    default = annotations(pod).get("kubectl.kubernetes.io/default-container")
    # A mesh may put its proxy first. Only the template's own containers have our variables.
    own = (
        each["name"]
        for each in pod["spec"]["containers"]
        if any(variable["name"] == RUN_ID for variable in each.get("env", ()))
    )
    return _failed_container(pod) or default or next(own, containers[0])
