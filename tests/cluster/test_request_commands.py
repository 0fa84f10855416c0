"""`trigger`, `backfill` and `cancel`, and what `status` and `history` show of their work."""

import json
import signal
import time

import pytest

from harness import eventually, periodic_job
from harness.commands import Commands
from harness.manifests import end_pod

YEARLY = "0 0 1 1 *"


@pytest.fixture
def pj(cluster, namespace):
    return Commands(cluster, namespace)


def end_next_pod(kube, exit_code=0):
    """End the one pod that has not ended, and return its variables."""
    [pod] = eventually(lambda: [p for p in kube.list("Pod") if p["status"]["phase"] == "Pending"])
    end_pod(kube, pod, exit_code)
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}


def as_runner(cluster, kube):
    """Return the option with which a command has the rights of periodicjob-runner alone."""
    rights = {"periodicjobruns": ["create", "get", "list", "watch"], "periodicjobs": ["get"]}
    rules = [
        {"apiGroups": ["periodicjob.io"], "resources": [resource], "verbs": verbs}
        for resource, verbs in rights.items()
    ]
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "runner"}}
    kube.create(common | {"kind": "Role", "rules": rules})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "runner"}
    subjects = [{"kind": "ServiceAccount", "name": "default"}]
    kube.create(common | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects})
    return f"--kubeconfig {cluster.kubeconfig_for(kube.namespace, 'default')}"


def test_a_runner_triggers_and_backfills_and_mistakes_make_nothing(cluster, kube, operator, pj):
    runner = as_runner(cluster, kube)
    spec = {"scheduledTimeEnv": "SLOT", "parameters": {"TENANT": "all"}, "onFailure": ["page"]}
    kube.create(periodic_job("etl", schedule=YEARLY, **spec))
    for line, told in {
        "trigger etl -p TENNANT=a": "-p TENNANT: is not a parameter of etl; write TENANT",
        "backfill etl --from 2022-01-01 --to 2021-01-01": "--to: 2021-01-01T00:00:00Z is before",
    }.items():
        assert f"nothing was requested: {told}" in pj(f"{line} {runner}", status=1).stderr
    years = f"--from 2020-06-01 --to 2022-01-01 {runner}"
    assert "2 slots from 2021-01-01T00:00:00Z" in pj(f"backfill etl {years} --dry-run").stdout
    assert not kube.list("PeriodicJobRun")

    with pj.start(f"trigger etl --for 2020-02-02 -p TENANT=a=b --wait {runner}") as waiting:
        assert end_next_pod(kube)["TENANT"] == "a=b"
        stdout, stderr = waiting.communicate(timeout=60)
    assert (waiting.returncode, stdout.splitlines()[-1].split()[1]) == (0, "Succeeded")
    assert "is not a slot" in stderr

    with pj.start(f"backfill etl {years} --wait") as waiting:
        slots = [end_next_pod(kube, exit_code)["SLOT"] for exit_code in (3, 0)]
        stdout, _ = waiting.communicate(timeout=60)
    assert (waiting.returncode, slots) == (1, ["2021-01-01T00:00:00Z", "2022-01-01T00:00:00Z"])
    assert "Failed: 1 of 2 succeeded, 1 failed\n  Failed: 2021-01-01T00:00:00Z\n" in stdout
    told = pj(f"status etl {runner}").stdout
    assert "Last failure" in told
    assert "page (does not exist)" in told


def test_a_wait_that_is_cut_short_says_that_the_request_stands(kube, operator, pj):
    kube.create(periodic_job("busy", schedule="@manual", concurrencyPolicy="Skip"))
    eventually(lambda: kube.status("busy").get("engine"))
    with operator.frozen():
        unheard = pj("trigger busy --name first --timeout 1s -o json", status=3)
    assert "first was created, but no operator has taken it up" in unheard.stderr
    assert json.loads(unheard.stdout)["request"] == "first"
    slow = pj("trigger busy --name first --wait --timeout 3s", status=3)
    assert "has not ended in time" in slow.stderr
    assert "something else" in pj("trigger busy --name first --for 2020-01-01", status=1).stderr

    with pj.start("trigger busy --name second --wait") as interrupted:
        run_id = interrupted.stdout.readline().split()[2]
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(30) == 3
        assert "second was created, but interrupted" in interrupted.stderr.read()
    assert len(kube.list("PeriodicJobRun")) == 2
    waiting = pj("history busy").stdout.splitlines()[1].split()
    assert {"Waiting", run_id, "second"} <= set(waiting)

    assert pj("cancel pjr/second").stdout == f"{kube.namespace}/second cancelled\n"
    assert "second Cancelled" in pj("trigger busy --name second --wait", status=1).stdout
    end_next_pod(kube)
    [run] = pj.json("trigger busy --name first --wait")["runs"]
    assert [job["metadata"]["name"] for job in kube.list("Job")] == [run["id"]]


def test_missed_slots_are_advised_and_redone_once(kube, operator, pj):
    spec = {"every": "1s", "concurrencyPolicy": "Allow", "startingDeadlineSeconds": 1}
    kube.create(periodic_job("etl", historyLimit=100, **spec))
    eventually(lambda: kube.status("etl").get("activeCount"))
    operator.stop()
    time.sleep(3)
    operator.start()
    eventually(lambda: kube.status("etl")["totals"]["missed"])
    kube.patch("pj", "etl", {"spec": {"suspend": True}})
    eventually(lambda: kube.status("etl")["observedGeneration"] == 2)
    missed = kube.status("etl")["totals"]["missed"]
    assert f"backfill etl -n {kube.namespace} --missed" in pj("status etl").stdout

    requests = pj.json("backfill etl --missed --max-active 100")
    names = [each["request"] for each in requests]
    eventually(lambda: sum(kube.get("pjr", name)["status"]["total"] for name in names) == missed)
    assert pj.json("backfill etl --missed") == []
    told = pj("status etl").stdout
    assert requests[0]["request"] in told
    assert "--missed" not in told


def test_attempts_and_a_pause_are_shown(kube, operator, pj):
    retry = {"limit": 1, "delay": "1h"}
    kube.create(periodic_job("etl", schedule=YEARLY, retry=retry, pauseAfterFailures=1))
    request = pj.json("trigger etl")["request"]
    end_next_pod(kube, 3)
    eventually(lambda: kube.status("etl").get("retries"))
    assert "attempt 1 failed, the next in 59m" in pj("status etl").stdout
    assert pj("history etl").stdout.splitlines()[1].split()[1:4] == ["Retrying", "Manual", "1"]
    pj(f"cancel {request}")
    eventually(lambda: kube.status("etl").get("paused"))
    assert "end the pause with a run that succeeds" in pj("status etl").stdout


def test_eject_leaves_no_follow_up_behind(kube, operator, pj):
    kube.create(periodic_job("etl", schedule=YEARLY, onSuccess=["report"]))
    kube.create(periodic_job("report", schedule=YEARLY))
    refused = pj("eject --all", status=1)
    assert "spec.onSuccess: a CronJob can't" in refused.stdout + refused.stderr
    assert "onSuccess of etl names it" in refused.stdout + refused.stderr
    assert len(kube.list("pj")) == 2
