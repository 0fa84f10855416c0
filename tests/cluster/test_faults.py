"""The guarantees, while the operator or its line to the API server fails."""

import time
from contextlib import closing

import pytest
import yaml

from harness import eventually, periodic_job
from harness.timers import seconds
from stories.relay import Relay, account_kubeconfig, leader_among
from stories.stage import CRON_JOB, ENGINES, OPERATOR, overlaps, sleep_until

pytest_plugins = ["stories.fixtures"]

LEASE = "--lease-duration=4s"
NO_TRACE = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0}


@pytest.fixture
def behind_relay(cluster, namespace, start_operator):
    """An operator, and the relay that it goes through."""
    kubeconfig = account_kubeconfig(cluster, namespace)
    with closing(Relay(kubeconfig)) as relay:
        yield start_operator(LEASE, env={"KUBECONFIG": str(kubeconfig)}), relay


def fleet(stage):
    """Resources whose Jobs go as soon as they end, so that no name stands in a double's way."""
    at_once = {"job": {"ttlSecondsAfterFinished": 0}}
    return {
        "allow": stage(OPERATOR, "allow", beat=2).create(at_once, concurrencyPolicy="Allow"),
        "forbid": stage(OPERATOR, "forbid", beat=2).create({"seconds": 2.5}, **NO_TRACE),
        "queue": stage(OPERATOR, "queue", beat=4).create(concurrencyPolicy="Queue", **NO_TRACE),
        "warm": stage(OPERATOR, "warm", beat=4).create(prewarm="3500ms", **NO_TRACE),
    }


def wait_until_all_run(stages):
    now = time.time()
    for each in stages.values():
        each.wait_runs(where=lambda ran: ran.slot > now)


def check(stages):
    """Returns the totals of each."""
    wait_until_all_run(stages)
    totals = {name: each.check_books() for name, each in stages.items()}
    for name in stages.keys() - {"allow"}:
        assert overlaps(stages[name].runs()) == []
    assert totals["queue"]["missed"] == totals["queue"]["skipped"] == 0
    if warm := stages.get("warm"):
        # No prepared pod is stranded: at most the next slot's is held back.
        warm.wait(lambda: sum("schedulingGates" in pod["spec"] for pod in warm.objects("Pod")) <= 1)
    return totals


def test_a_leader_that_is_stopped_killed_or_frozen_doubles_nothing(kube, stage, start_operator):
    pair = [start_operator(LEASE) for _ in range(2)]
    stages = fleet(stage)
    for end in "stop", "kill", "kill":
        wait_until_all_run(stages)
        leader = leader_among(kube, *pair)
        sleep_until(stages["queue"].next_beat() + 0.01)
        getattr(leader, end)()
        leader.start()
    wait_until_all_run(stages)
    leader = leader_among(kube, *pair)
    sleep_until(stages["queue"].next_beat(lead=0.1) - 0.05)
    with leader.frozen():
        leader_among(kube, *(each for each in pair if each is not leader))
        wait_until_all_run(stages)
    totals = check(stages)
    assert [name for name in totals if totals[name]["lost"] or totals[name]["failed"]] == []
    assert not any("Traceback" in each.log() for each in pair)


def test_a_leader_that_is_cut_off_doubles_nothing_when_it_returns(
    kube, stage, behind_relay, start_operator
):
    first, relay = behind_relay
    stages = fleet(stage)
    second = start_operator(LEASE)
    wait_until_all_run(stages)
    with relay.cut():
        leader_among(kube, second)
        wait_until_all_run(stages)
        assert first.get("/healthz").status == 200
    second.stop()
    leader_among(kube, first)
    assert not any(totals["lost"] for totals in check(stages).values())


def test_watches_that_go_silent_are_replaced(stage, behind_relay):
    _, relay = behind_relay
    stages = fleet(stage)
    wait_until_all_run(stages)
    relay.silence()
    stage(OPERATOR, "newcomer").create(after="1s").wait_total("succeeded")
    assert not any(totals["lost"] for totals in check(stages).values())


@pytest.mark.own_cluster(apiserver_flags=("--watch-cache=false", "--etcd-compaction-interval=2s"))
def test_expired_watches_are_listed_again_and_what_left_no_trace_is_lost(kube, stage, behind_relay):
    operator, relay = behind_relay
    steady = stage(OPERATOR, "steady", beat=2).create(concurrencyPolicy="Queue")
    vanishing = stage(OPERATOR, "vanishing")
    vanishing.create({"hold": True, "job": {"ttlSecondsAfterFinished": 0}}, after="1s")
    stage(OPERATOR, "deleted", beat=1).create()
    repaired = stage(CRON_JOB, "repaired").create()
    vanishing.wait_status(lambda status: status["active"][0]["result"] == "Running")
    with relay.cut():
        vanishing.release()
        kube.delete("pj", "deleted")
        kube.delete("CronJob", "repaired")
        vanishing.wait(lambda: not vanishing.objects("Job"))
        time.sleep(10)  # Several compactions.
    assert vanishing.wait_total("lost")["lastRun"]["reason"] == "NoEvidence"
    vanishing.wait_condition("Healthy", "False")
    repaired.wait(lambda: repaired.objects("CronJob"))
    check({"queue": steady})
    assert len(vanishing.runs()) == 1
    eventually(lambda: not kube.list("Job", "periodicjob.io/name=deleted"))
    eventually(lambda: b'"deleted"' not in operator.get("/metrics").data)


def test_a_rotated_token_is_picked_up(cluster, kube, stage, start_operator, tmp_path):
    token, kubeconfig = tmp_path / "token", account_kubeconfig(cluster, kube.namespace)

    def issue(anchor):
        """The token is good for as long as this Secret exists."""
        secret = {"apiVersion": "v1", "kind": "Secret"}
        kube.create(secret | {"metadata": {"name": anchor}})
        request = {"spec": {"boundObjectRef": secret | {"name": anchor}}}
        answer = kube.request("POST", kube.path("ServiceAccount", "operator") + "/token", request)
        token.write_text(answer["status"]["token"])
        return answer["status"]["token"]

    config = yaml.safe_load(kubeconfig.read_text())
    config["users"][0]["user"] = {"tokenFile": str(token)}
    kubeconfig.write_text(yaml.safe_dump(config))
    old = issue("old")
    start_operator(LEASE, env={"KUBECONFIG": str(kubeconfig)})
    stages = {"queue": stage(OPERATOR, "queue", beat=4).create(concurrencyPolicy="Queue")}
    issue("new")
    kube.delete("Secret", "old")
    refused = "kubectl", f"--token={old}", "auth", "whoami"
    eventually(lambda: cluster.run(*refused, check=False).returncode, interval=2)
    time.sleep(23)  # Watches outlive their token, so let each be renewed.
    stage(OPERATOR, "newcomer").create(after="1s").wait_total("succeeded")
    assert check(stages)["queue"]["lost"] == 0


def test_after_a_long_absence_the_newest_slot_runs_and_the_rest_are_counted(
    cluster, kube, stage, start_operator
):
    doomed = cluster.new_namespace("doomed")
    operator = start_operator(watch=[kube.namespace, doomed.namespace])
    for engine in ENGINES:
        doomed.create(periodic_job(engine.lower(), every="1h", engine=engine))
    eventually(lambda: doomed.list("CronJob") and doomed.list("Deployment"))
    often = stage(OPERATOR, "often", beat=1).create(concurrencyPolicy="Allow")
    queue = stage(OPERATOR, "queue", beat=20).create(concurrencyPolicy="Queue")
    strict = stage(OPERATOR, "strict", beat=20).create(startingDeadlineSeconds=2)
    native = stage(CRON_JOB, "native").create({"exit_code": 5}, failedJobsHistoryLimit=5)
    traceless = stage(CRON_JOB, "traceless").create({"exit_code": 5}, **NO_TRACE)
    often.wait_runs()
    operator.kill()
    down = time.time()

    doomed.delete("Namespace", doomed.namespace)
    eventually(lambda: not kube.find("Namespace", doomed.namespace), interval=1)
    sleep_until(strict.next_beat(lead=down + 102 - time.time()) + 3)
    alone = [ran for ran in native.runs() if ran.start > down]
    assert alone
    back = time.time()
    operator.start()

    wait_until_all_run({"often": often})
    for each in native, traceless:
        # A status from before the absence adds up too.
        each.wait_status(lambda status: seconds(status["nextRunTime"]) > back)
    assert not [ran for ran in often.runs() + strict.runs() if down < ran.slot < back - 1]
    assert often.check_books()["missed"] > 100
    assert strict.check_books()["missed"] >= 4
    assert queue.check_books()["missed"] == 0 and overlaps(queue.runs()) == []
    totals = native.check_books()
    assert sum(totals.values()) == totals["failed"] >= len(alone)
    # Which of the two depends on how much history the API server still has.
    totals = traceless.check_books()
    assert sum(totals.values()) == totals["failed"] + totals["lost"] >= len(alone)


def test_moving_a_resource_between_operators_doubles_no_slot(kube, stage, start_operator):
    for shard in "a", "b":
        start_operator(f"--selector=shard={shard}", f"--lease-name={shard}")
    one = stage(OPERATOR, "queue", beat=1).create(
        ready=False, concurrencyPolicy="Allow", **NO_TRACE
    )
    for shard in "ababa":
        sleep_until(one.next_beat())
        kube.patch("pj", one.name, {"metadata": {"labels": {"shard": shard}}})
        wait_until_all_run({"one": one})
    assert one.check_books()["lost"] == 0
