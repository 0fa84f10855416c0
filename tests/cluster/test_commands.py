"""The commands for live resources, as whole processes."""

import json

import pytest
import yaml

from harness import condition, eventually, periodic_job, run_request
from harness.commands import Commands
from harness.manifests import end_pod
from harness.shell import free_ports

NEVER = "0 0 30 2 *"
PAST = "2026-03-01T09:00:00Z"


@pytest.fixture
def pj(cluster, namespace):
    return Commands(cluster, namespace)


@pytest.mark.parametrize(("engine", "exit_code"), [("CronJob", 3), ("Operator", 0)])
def test_a_manual_run_from_trigger_to_history(kube, operator, pj, engine, exit_code):
    kube.create(periodic_job("report", schedule="0 0 29 2 *", engine=engine))
    waiting = pj.start("trigger report --for 2026-03-01T09:00:00Z --wait -o json")
    [pod] = eventually(lambda: kube.list("Pod"))
    assert waiting.poll() is None
    end_pod(kube, pod, exit_code)
    [run] = json.loads(waiting.communicate(timeout=60)[0])["runs"]
    assert waiting.returncode == (1 if exit_code else 0)
    assert (run["scheduledTime"], run["exitCode"]) == ("2026-03-01T09:00:00Z", exit_code)

    _, row = pj("history report").stdout.splitlines()
    assert row.split()[:3] == ["2026-03-01T09:00:00Z", run["result"], "Manual"]
    told = pj("status pj/report").stdout
    assert ("code 3" in told) == ("periodicjob logs report" in told) == bool(exit_code)

    second = pj.json("trigger report")["id"]
    assert eventually(lambda: kube.get("Job", second))


def test_a_fleet_at_a_glance(kube, operator, pj):
    for name, zone in (("fine", "UTC"), ("resting", "UTC"), ("wrong", "europe/berlin")):
        manifest = periodic_job(name, every="1d", timeZone=zone)
        manifest["metadata"]["labels"] = {"role": name}
        kube.create(manifest)
    assert pj("suspend -l role=resting").stdout == f"{kube.namespace}/resting suspended\n"
    states = {"fine": "OK", "resting": "Suspended", "wrong": "Stalled"}
    eventually(lambda: {each["name"]: each["state"] for each in pj.json("status")} == states)
    rows = pj("status").stdout.splitlines()
    assert [row.split()[0] for row in rows[1:4]] == ["wrong", "resting", "fine"]
    assert "write Europe/Berlin" in rows[1]
    assert "never had a valid spec" in pj("trigger wrong", status=1).stderr

    timeline = json.loads(pj("timeline -o json", status=1).stdout)
    assert timeline["scenarios"][0]["peaks"][0]["resources"] == [f"{kube.namespace}/fine"]
    assert len(timeline["notes"]) == 2

    changed = [each["name"] for each in pj.json("resume --all") if each["changed"]]
    assert changed == ["resting"]
    assert "suspend" not in kube.get("pj", "resting")["spec"]


def test_a_later_releases_status_is_shown_and_an_unreadable_one_is_reported(kube, operator, pj):
    def store(**status):
        kube.request(
            "PATCH",
            kube.path("pj", "report") + "/status",
            {"status": status},
            "application/merge-patch+json",
        )

    def exported():
        lines = operator.get("/metrics").data.decode().splitlines()
        return {line.split("{")[0]: line.split()[-1] for line in lines if '"report"' in line}

    kube.create(periodic_job("report", schedule=NEVER))
    eventually(lambda: condition(kube.status("report"), "Ready"))
    run = {
        "id": "r",
        "scheduledTime": PAST,
        "dueTime": PAST,
        "result": "Deferred",
        "trigger": "Hook",
    }
    store(history=[run], lastRun=run)
    assert pj("history report").stdout.splitlines()[1].split()[:3] == [PAST, "Deferred", "Hook"]
    assert pj.json("status report")["status"]["lastRun"]["result"] == "Deferred"

    store(active=[run])
    eventually(lambda: exported() == {"periodicjob_ready": "0.0", "periodicjob_healthy": "0.0"})
    eventually(lambda: "the release that wrote this status" in pj("status report").stdout)
    assert "status.active[0].result" in pj("trigger report", status=1).stderr


def test_status_tells_of_a_missing_operator(kube, pj):
    kube.create(periodic_job("report", every="1h"))
    assert not condition(kube.status("report"), "Ready")
    assert "check that the operator is running" in pj("status report").stdout


def test_each_obstacle_is_one_line(cluster, kube, pj, tmp_path):
    kube.create(periodic_job("report", every="1h"))
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "down").write_text(yaml.safe_dump(config))
    (tmp_path / "garbled").write_text("a: [")
    powerless = cluster.kubeconfig_for(kube.namespace, "default")
    for line, message in {
        "status reprot": "did you mean report?",
        f"status --kubeconfig {tmp_path}/down": "cannot reach https://127.0.0.1",
        f"status --kubeconfig {tmp_path}/missing": "choose a cluster",
        f"status --kubeconfig {tmp_path}/garbled": "choose a cluster",
        "status --context nowhere": "choose a cluster",
        f"history report --kubeconfig {powerless}": 'cannot get resource "periodicjobs"',
        "logs report": "has no run",
    }.items():
        [told] = pj(line, status=1).stderr.splitlines()
        assert message in told
    assert "--all" in pj("suspend", status=2).stderr


@pytest.mark.own_cluster
def test_a_missing_crd_is_named(cluster):
    pj = Commands(cluster, "default")
    cluster.kube.create(periodic_job("report", every="1h"))
    cluster.kubectl("delete", "crd", "periodicjobruns.periodicjob.io")
    told = pj("trigger report", status=1).stderr
    assert "nothing was requested: this cluster has no PeriodicJobRun CRD" in told
    assert "kubectl annotate --overwrite pj/report -n default periodicjob.io/trigger=" in told
    for line in ("backfill report --missed", "cancel any"):
        assert "has no PeriodicJobRun CRD" in pj(line, status=1).stderr
    assert "Unseen" in pj("status report").stdout

    cluster.kubectl("delete", "crd", "periodicjobs.periodicjob.io")
    eventually(lambda: "has no PeriodicJob CRD" in pj("history report", status=1).stderr)


def test_kubectl_runs_the_plugin_and_completes_names(cluster, kube):
    kube.create(periodic_job("report", every="1h", parameters={"DRY_RUN": "", "TENANT": ""}))
    kube.create(run_request("other", "redo"))
    assert "has had no runs" in cluster.kubectl(
        "periodicjob", "-n", kube.namespace, "history", "report"
    )
    offered = cluster.kubectl("__complete", "periodicjob", "logs", "-n", kube.namespace, "re")
    assert offered.split() == ["report", ":4"]
    for words, wanted in [
        (["cancel", "re"], "redo"),
        (["trigger", "report", "-p", "D"], "DRY_RUN="),
    ]:
        words[1:1] = "-n", kube.namespace
        assert cluster.kubectl("__complete", "periodicjob", *words).split() == [wanted, ":4"]
