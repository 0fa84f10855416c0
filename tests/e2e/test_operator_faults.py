"""The guarantees while the operator's pods or the API server fail, on clusters of their own."""

import time

import pytest

from harness import Release, eventually
from stories.stage import CRON_JOB, IN_POD, OPERATOR, overlaps

pytest_plugins = ["stories.fixtures"]
pytestmark = [pytest.mark.own_cluster, pytest.mark.long]


@pytest.fixture
def release(cluster, image, evidence):
    release = Release(cluster, image, values={"crds": {"install": False}, "leaseDuration": "5s"})
    evidence["log of the operator"] = release.log
    release.install()
    return release


def restarts(pods):
    return {
        pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["restartCount"]
        for pod in pods
    }


def runs_after(instant, *stages):
    for each in stages:
        each.wait_runs(where=lambda ran: ran.slot > instant)


def test_a_minute_without_the_api_server_restarts_and_doubles_nothing(cluster, release, stage):
    jobs = stage(OPERATOR, "jobs").create(successfulJobsHistoryLimit=0)
    timer = stage(IN_POD, "timer", beat=0.5).create(inPod={"leaseDuration": "5s"})
    native = stage(CRON_JOB, "native").create()
    runs_after(0, jobs, timer)
    before = restarts(release.pods() + timer.objects("Pod"))
    with cluster.api_paused():
        time.sleep(60)
    runs_after(time.time(), jobs, timer)
    native.wait_total("succeeded")

    assert restarts(release.pods() + timer.objects("Pod")) == before
    assert jobs.check_books()["missed"] >= 10
    totals = timer.check_books()
    assert totals["missed"] + totals["lost"] > 100
    native.check_books()
    assert overlaps(jobs.runs()) == overlaps(timer.runs()) == []


def test_a_leaders_pod_fails_and_the_release_is_upgraded_and_uninstalled(cluster, release, stage):
    jobs = stage(OPERATOR, "jobs").create(successfulJobsHistoryLimit=0)
    long = stage(OPERATOR, "long").create({"hold": True}, after="1s")
    timer = stage(IN_POD, "timer").create()
    native = stage(CRON_JOB, "native").create()
    runs_after(0, jobs, long, timer)

    first = release.leader()
    with cluster.cut_off(first):
        runs_after(time.time() + 5, jobs)
    stuck = release.leader()
    assert stuck["metadata"]["name"] != first["metadata"]["name"]
    about = f"involvedObject.name={stuck['metadata']['name']},reason=Killing"
    with cluster.frozen(stuck):
        runs_after(time.time(), jobs)
        [event] = eventually(lambda: release.kube.list("Event", fieldSelector=about), interval=1)
    assert "liveness" in event["message"]
    assert restarts(release.pods())[first["metadata"]["name"]] == 0

    release.install(podAnnotations={"upgraded": "true"})
    runs_after(time.time(), jobs)
    release.uninstall()
    gone = time.time()
    long.release()
    runs_after(gone, timer)
    native.wait_runs(where=lambda ran: ran.start > gone)

    release.install(replicaCount=1)
    runs_after(time.time(), jobs)
    assert sum(long.wait_total("succeeded")["totals"].values()) == len(long.runs()) == 1
    for each in jobs, timer, native:
        totals = each.check_books()
        assert totals["failed"] == totals["lost"] == 0
        assert overlaps(each.runs()) == []
