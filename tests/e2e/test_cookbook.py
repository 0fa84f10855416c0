"""The cookbook's chains, in real pods. Only their addresses and waits differ from the examples."""

import json
from itertools import pairwise

import yaml

from harness import ROOT, eventually, run_request
from harness.docs import code_block
from harness.timers import start_server
from harness.waiting import wait_for_end


def recipe(name):
    manifests = yaml.safe_load_all((ROOT / f"examples/chains/{name}.yaml").read_text())
    return {each["metadata"]["name"]: each for each in manifests}


def test_a_backup_retries_and_then_pages_or_checks_in(operator, kube, image):
    server = start_server(kube, image)
    manifests = recipe("backup")
    for name in "page-on-call", "backup-check-in":
        manifests[name]["spec"]["http"]["url"] = f"{server}/200/{name}"
        manifests[name]["spec"]["inPod"] = {"replicas": 1}
    spec = manifests["backup"]["spec"]
    # Requested runs go ahead in a suspension, which keeps the real 02:30 out of the test.
    spec |= {"retry": {"limit": 2, "delay": "1s"}, "suspend": True}
    [container] = spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    container["env"][0]["value"] = f"{server}/503/dump"
    for manifest in manifests.values():
        kube.create(manifest)

    def calls(name):
        received = map(json.loads, kube.logs("server").splitlines())
        return [each for each in received if each["target"].endswith(f"/{name}")]

    assert wait_for_end(kube, kube.create(run_request("backup")))["phase"] == "Failed"
    [page] = eventually(lambda: calls("page-on-call"), 90, 0.5)
    dumps = calls("dump")
    assert len(dumps) == 3 and dumps[-1]["received"] < page["received"], page["body"]
    assert (page["method"], page["headers"]["content-type"]) == ("POST", "application/json")
    text = json.loads(page["body"])["text"]
    assert f"{kube.namespace}/backup" in text and "failed in attempt 3" in text and "503" in text
    assert not calls("backup-check-in")

    # The next run's first attempt fails too, and its second finds the database again.
    container["command"][-1] = (
        f'[ "$PERIODICJOB_ATTEMPT" = 1 ] || SOURCE={server}/200/dump; {container["command"][-1]}'
    )
    kube.patch("pj", "backup", {"spec": spec})
    assert wait_for_end(kube, kube.create(run_request("backup")))["phase"] == "Succeeded"
    [check_in] = eventually(lambda: calls("backup-check-in"), 90, 0.5)
    assert json.loads(check_in["body"])["run"]["attempt"] == 2
    eventually(lambda: kube.status("backup-check-in")["totals"]["succeeded"] == 1)
    assert len(calls("page-on-call")) == 1
    status = kube.status("backup")
    assert (status["totals"]["failed"], status["totals"]["succeeded"], status["retries"]) == (
        1,
        1,
        3,
    )


def test_each_hour_of_a_backfill_is_loaded_and_then_reported(cluster, operator, kube):
    for manifest in recipe("etl").values():
        manifest["spec"]["successfulJobsHistoryLimit"] = 10
        kube.create(manifest)
    script = code_block("cookbook.md", "periodicjob backfill etl")
    cluster.run("sh", "-ec", script, env=cluster.env_in(kube.namespace))

    def output(name):
        """The lines of the backfill's day, in the order of their pods. A live slot may run too."""
        pods = kube.list(
            "Pod", f"periodicjob.io/name={name}", fieldSelector="status.phase=Succeeded"
        )
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        lines = [kube.logs(pod["metadata"]["name"]).strip() for pod in pods]
        return [line for line in lines if "2026-03-01" in line]

    hours = [f"2026-03-01T0{hour}:00:00Z" for hour in range(4)]
    assert output("etl") == [f"loading orders from {a} to {b}" for a, b in pairwise(hours)]
    reports = [f"reporting on the hour up to {hour}" for hour in hours[1:]]
    eventually(lambda: output("etl-report") == reports, 90, 0.5)
