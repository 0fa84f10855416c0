"""What happens to a timer's leader, and what must not happen to its slots."""

import time

import pytest

from harness import BUSYBOX, condition, eventually, job_template, periodic_job
from harness.timers import Ledger, doubled, gaps, leader_of, lease_of, seconds, wait_for_standby
from periodicjob.runs.decide import HAND_OVER_LIMIT

pytestmark = pytest.mark.usefixtures("operator")


@pytest.fixture
def ledger(cluster, kube, evidence):
    evidence["timers"] = lambda: cluster.kubectl(
        "logs", "-n", kube.namespace, "-l", "periodicjob.io/timer", "--prefix", "--tail=15"
    )
    return Ledger(cluster, kube)


def settled_totals(kube, name):
    """Stop the schedule at a known slot, and check that each slot up to it is counted once."""
    end = int(time.time()) + 2
    created = seconds(kube.get("pj", name)["metadata"]["creationTimestamp"])
    stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(end))
    generation = kube.patch("pj", name, {"spec": {"endAt": stamp}})["metadata"]["generation"]

    def totals():
        status = kube.status(name)
        assert (status["observedGeneration"], status["activeCount"]) == (generation, 0)
        assert "nextRunTime" not in status
        assert not status["ledger"]["timers"]["previous"], "the timer has yet to report the edit"
        # On a busy machine the edit may come too late for its own end.
        last = max(end, *(seconds(run["scheduledTime"]) for run in status["history"]))
        assert sum(status["totals"].values()) == last - created
        return status["totals"]

    return eventually(totals)


def successor(ledger, name, count=2):
    """Call before the fault. Gives a function that waits for runs under a higher fence."""
    fence = ledger.wait(name)[-1].fence
    return lambda: ledger.wait(name, count, where=lambda entry: entry.fence > fence)


def test_deleting_the_leader_and_a_rolling_update_lose_no_slot(cluster, kube, ledger):
    lasting = {"leaseDuration": "10m"}
    options = {"every": "1s", "replicas": 2, "inPod": lasting, "concurrencyPolicy": "Queue"}
    kube.create(ledger.job("tick", "sleep 0.5; note end", **options))
    wait_for_standby(cluster, kube, "tick")
    resumed = successor(ledger, "tick")
    kube.delete("Pod", leader_of(kube, "tick")["metadata"]["name"])
    resumed()
    kube.patch("pj", "tick", ledger.job("tick", "note new; note end", **options))
    ledger.wait("tick", 2, "new")

    totals = settled_totals(kube, "tick")
    entries = ledger.entries("tick")
    assert (doubled(entries), gaps(entries)) == ([], [])
    assert totals["succeeded"] == len(entries) == len(ledger.entries("tick", "end"))


def test_with_no_standby_a_short_hand_over_is_caught_up_on_and_a_long_one_is_not(
    cluster, kube, ledger
):
    kube.create(ledger.job("tick", every="1s", inPod={"leaseDuration": "10m"}))

    def replace_the_pod(meanwhile):
        """Returns the seconds without a run, and the number of slots that did not run."""
        resumed = successor(ledger, "tick", count=5)
        kube.delete("Pod", leader_of(kube, "tick")["metadata"]["name"])
        meanwhile()
        first, entries = resumed()[0], ledger.entries("tick")
        last = entries[entries.index(first) - 1]
        return first.uptime - last.uptime, round(first.slot - last.slot) - 1

    pause, left_out = replace_the_pod(lambda: None)
    # A busy machine may need too long to start a pod.
    assert left_out == 0 or pause > HAND_OVER_LIMIT / 1000

    def lift_the_quota():
        time.sleep(HAND_OVER_LIMIT / 1000 + 2)
        kube.delete("ResourceQuota", "drained")
        # Any change makes its controller try again without waiting out its back-off.
        cluster.kubectl("annotate", "-n", kube.namespace, "replicasets", "--all", "retry=now")

    quota = {"metadata": {"name": "drained"}, "spec": {"hard": {"pods": "0"}}}
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    eventually(lambda: kube.get("ResourceQuota", "drained")["status"]["hard"])
    pause, more_left_out = replace_the_pod(lift_the_quota)
    assert more_left_out >= max(pause - 3, HAND_OVER_LIMIT / 1000)
    eventually(lambda: kube.status("tick")["totals"]["missed"] >= more_left_out)
    assert doubled(ledger.entries("tick")) == []


def test_a_killed_leader_behind_a_meshs_proxy_is_followed_at_once(cluster, kube, ledger):
    kube.create(ledger.job("tick", every="1s", inPod={"leaseDuration": "10m"}))
    plain = leader_of(kube, "tick")
    # As Linkerd's injector makes it, and with a termination message that is no journal.
    pod = kube.get("Deployment", "tick-periodicjob")["spec"]["template"]
    proxy = {"name": "linkerd-proxy", "image": BUSYBOX}
    proxy["command"] = ["sh", "-c", "echo no identity >/dev/termination-log; exec sleep 600"]
    pod["spec"] |= {"containers": [proxy, *pod["spec"]["containers"]], "restartPolicy": "Never"}
    pod["metadata"]["name"] = "meshed"
    kube.create({"apiVersion": "v1", "kind": "Pod", **pod})
    wait_for_standby(cluster, kube, "tick")
    kube.delete("Pod", plain["metadata"]["name"])
    ledger.wait("tick", where=lambda entry: entry.pod == "meshed")
    logs = cluster.run("periodicjob", "logs", "tick", "-n", kube.namespace)
    assert "pod meshed, container main" in logs.stderr

    resumed = successor(ledger, "tick")
    for container in ("linkerd-proxy", "main"):
        # On a busy node, the pod's status can lag behind its containers.
        eventually(lambda: cluster.kill_container(kube.get("Pod", "meshed"), container) or True)  # noqa: B023
    resumed()
    assert doubled(ledger.entries("tick")) == []


def test_a_killed_leader_is_followed_long_before_its_lease_expires(cluster, kube, ledger):
    kube.create(ledger.job("tick", every="1s", replicas=2, inPod={"leaseDuration": "10m"}))
    wait_for_standby(cluster, kube, "tick")
    for _ in range(3):
        resumed = successor(ledger, "tick")
        # The pod's status may still name the container that was killed before.
        eventually(lambda: cluster.kill_container(leader_of(kube, "tick")) or True)
        resumed()
    totals = settled_totals(kube, "tick")
    entries = ledger.entries("tick")
    assert doubled(entries) == []
    # Only a run that a kill caught in the act can be lost.
    assert totals["lost"] <= 3
    assert totals["succeeded"] <= len(entries) <= totals["succeeded"] + totals["lost"]


def test_a_frozen_leader_doubles_nothing_when_it_thaws(cluster, kube, ledger):
    kube.create(ledger.job("tick", every="1s", replicas=2, inPod={"leaseDuration": "4s"}))
    wait_for_standby(cluster, kube, "tick")
    resumed = successor(ledger, "tick")
    with cluster.frozen(leader_of(kube, "tick")):
        resumed()
    totals = settled_totals(kube, "tick")
    entries = ledger.entries("tick")
    assert doubled(entries) == []
    assert totals["succeeded"] <= len(entries) <= totals["succeeded"] + totals["lost"]


def test_a_cut_off_leaders_run_is_dead_before_the_next_begins(cluster, kube, ledger):
    endless = (
        "trap '' TERM; setsid sh -c 'exec sleep 600' & while :; do note alive; sleep 0.1; done"
    )
    grace = {"terminationGracePeriodSeconds": 5}
    kube.create(
        ledger.job(
            "long", endless, every="1s", replicas=2, inPod={"leaseDuration": "4s"}, pod=grace
        )
    )
    wait_for_standby(cluster, kube, "long")
    resumed = successor(ledger, "long", count=1)
    leader = leader_of(kube, "long")
    with cluster.cut_off(leader):
        first = resumed()[0]
        assert len(cluster.processes(leader)) == 2
    alive = [entry for entry in ledger.entries("long", "alive") if entry.fence < first.fence]
    assert alive[-1].uptime < first.uptime
    assert doubled(ledger.entries("long")) == []


def test_a_timer_that_never_reaches_the_api_server_is_not_ready(kube, ledger):
    # Its connections are refused on the pod's own loopback.
    astray = {"env": [{"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"}]}
    for name, scope in (("leader", "Leader"), ("each", "EveryReplica")):
        work, in_pod = job_template(container=astray), {"replicas": 1, "scope": scope}
        kube.create(periodic_job(name, schedule="0 3 * * *", jobTemplate=work, inPod=in_pod))
    kube.create(ledger.job("fine", schedule="0 3 * * *", inPod={"scope": "EveryReplica"}))

    def ready(name):
        return condition(kube.status(name), "Ready")

    def are_silent():
        if any(ready(name).get("status") == "True" for name in ("leader", "each")):
            pytest.fail("it is Ready")
        return ready("leader")["reason"] == ready("each")["reason"] == "TimersSilent"

    eventually(are_silent, 120, interval=0.5)
    healthy = condition(kube.status("leader"), "Healthy")
    assert (healthy["status"], healthy["reason"]) == ("False", "TimersSilent")
    assert "can't reach the API server" in healthy["message"]
    assert ready("fine")["status"] == "True"
    kube.patch("pj", "leader", {"spec": {"jobTemplate": job_template()}})
    eventually(lambda: ready("leader")["status"] == "True")


def test_a_deleted_or_garbled_lease_doubles_nothing(kube, ledger):
    kube.create(ledger.job("tick", every="1s", inPod={"leaseDuration": "3s"}))
    kube.create(ledger.job("once", after="1s", inPod={"leaseDuration": "3s"}))
    ledger.wait("once")
    resumed = successor(ledger, "tick")
    kube.delete("Lease")
    resumed()
    wiped = {"annotations": {"report.periodicjob.io/leader": "{"}}
    resumed = successor(ledger, "tick")
    kube.patch("Lease", "tick-periodicjob", {"metadata": wiped, "spec": {"holderIdentity": "x"}})
    resumed()
    totals = settled_totals(kube, "tick")
    entries = ledger.entries("tick")
    assert doubled(entries) == []
    assert totals["succeeded"] <= len(entries) <= totals["succeeded"] + totals["lost"]
    assert len(ledger.entries("once")) == sum(kube.status("once")["totals"].values()) == 1


def test_changing_scope_and_engine_doubles_no_slot(kube, ledger):
    kube.create(ledger.job("tick", every="1s"))
    for scope in ("EveryReplica", "Leader"):
        resumed = successor(ledger, "tick")
        kube.patch("pj", "tick", {"spec": {"inPod": {"scope": scope}}})
        resumed()
    entries = ledger.entries("tick")
    assert gaps(entries) == []
    assert len({entry.slot for entry in entries}) == len(entries)

    plain = {"inPod": None, "jobTemplate": periodic_job("tick")["spec"]["jobTemplate"]}
    kube.patch("pj", "tick", {"spec": {**plain, "concurrencyPolicy": "Allow"}})
    eventually(lambda: kube.status("tick")["lastRun"]["job"] and not kube.list("Deployment"))
    assert settled_totals(kube, "tick")["lost"] == 0


@pytest.mark.disruptive
def test_work_that_hogs_the_pod_does_not_cost_the_lease(kube, ledger):
    busy = "for i in $(seq 100); do (while :; do :; done) & done; "
    flood = "timeout 2 yes; sleep 6; note end"
    kube.create(ledger.job("hog", busy + flood, afterFinish="1h", inPod={"leaseDuration": "5s"}))
    assert eventually(lambda: kube.status("hog")["lastRun"])["result"] == "Succeeded"
    assert len(ledger.entries("hog", "end")) == 1
    assert lease_of(kube, "hog")["spec"]["leaseTransitions"] == 1


@pytest.mark.disruptive
def test_timers_fail_over_without_the_operator_and_totals_are_right_when_it_returns(
    cluster, kube, ledger, operator
):
    kube.create(ledger.job("tick", every="1s", inPod={"leaseDuration": "10m"}))
    eventually(lambda: kube.status("tick")["totals"]["succeeded"])
    operator.uninstall()
    try:
        resumed = successor(ledger, "tick")
        cluster.kill_container(leader_of(kube, "tick"))
        resumed()
    finally:
        operator.install()
    totals = settled_totals(kube, "tick")
    entries = ledger.entries("tick")
    assert doubled(entries) == []
    assert totals["succeeded"] <= len(entries) <= totals["succeeded"] + totals["lost"]
    assert totals["lost"] <= 1
