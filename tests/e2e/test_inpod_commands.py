"""Commands in warm pods."""

import json

import pytest

from harness import BUSYBOX, condition, eventually, job_template, periodic_job
from harness.timers import Ledger, doubled, gaps, leader_of, timer_pods, wait_for_standby

pytestmark = pytest.mark.usefixtures("operator")


def last_run(kube, name):
    return eventually(lambda: kube.status(name)["lastRun"])


def with_command(name, *command, **template):
    work = job_template(container={"command": command}, **template)
    return periodic_job(name, every="1s", inPod={"replicas": 1}, jobTemplate=work)


def test_two_replicas_run_each_second_once_follow_edits_live_and_leave_nothing(cluster, kube):
    ledger = Ledger(cluster, kube)
    kube.create(ledger.job("tick", every="1s", replicas=2))
    wait_for_standby(cluster, kube, "tick")
    eventually(lambda: condition(kube.status("tick"), "Ready")["status"] == "True")
    steady = ledger.wait("tick", 6)
    assert (doubled(steady), gaps(steady)) == ([], [])
    assert len({entry.pod for entry in steady}) == 1
    status = kube.status("tick")
    assert (status["engine"], status["lastRun"]["pod"]) == ("InPod", steady[0].pod)
    pods = {pod["metadata"]["uid"] for pod in timer_pods(kube, "tick")}

    kube.patch("pj", "tick", {"spec": {"every": "250ms"}})
    ledger.wait("tick", 3, where=lambda entry: entry.slot % 1)
    kube.patch("pj", "tick", {"spec": {"suspend": True}})
    eventually(lambda: "nextRunTime" not in kube.status("tick"))
    notes = {"periodicjob.io/trigger": "a", "periodicjob.io/trigger-for": "2020-01-01T00:00:00Z"}
    kube.patch("pj", "tick", {"metadata": {"annotations": notes}})
    eventually(lambda: kube.status("tick")["lastRun"]["trigger"] == "Manual")
    entries = ledger.entries("tick")
    assert entries[-1].slot == 1577836800
    assert kube.status("tick")["totals"]["succeeded"] == len(entries)
    assert doubled(entries) == []
    assert {pod["metadata"]["uid"] for pod in timer_pods(kube, "tick")} == pods

    kube.delete("pj", "tick")
    kinds = ("Pod", "Deployment", "Lease", "ConfigMap", "ServiceAccount", "Role", "RoleBinding")
    eventually(lambda: not any(kube.list(kind, "periodicjob.io/name") for kind in kinds))


def test_a_failure_has_its_reason_and_the_schedule_goes_on(kube):
    script = "echo disk full >/dev/termination-log; exit 3"
    kube.create(
        with_command("exits", "sh", "-c", script, pod={"securityContext": {"runAsUser": 7}})
    )
    kube.create(with_command("missing", "no-such-program"))
    kube.create(with_command("not-executable", "/etc/hosts"))
    run = last_run(kube, "exits")
    assert (run["result"], run["exitCode"], run["message"]) == ("Failed", 3, "disk full")
    assert last_run(kube, "missing")["reason"] == "CommandNotFound"
    assert last_run(kube, "not-executable")["reason"] == "NotExecutable"
    for name in ("exits", "missing", "not-executable"):
        eventually(lambda name=name: kube.status(name)["totals"]["failed"] >= 3)
        assert condition(kube.status(name), "Healthy")["status"] == "False"
        assert timer_pods(kube, name)[0]["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_run_is_stopped_gently_then_by_force_and_leaves_no_process(cluster, kube):
    ledger = Ledger(cluster, kube)
    # The shell dies of SIGTERM at once. Its child takes its time, and then will not go.
    stubborn = "(trap 'sleep 0.2; note tidied' TERM; while :; do sleep 0.1; done) & wait"
    alone = 'pgrep -x sleep && note overlap; [ -z "$(ps -o stat | grep Z)" ] || note zombie; '
    daemons = "sleep 600 & setsid sh -c 'setsid env -i sleep 600 & sleep 600' & sleep 0.1"
    kube.create(ledger.job("limit", stubborn, afterFinish="1h", job={"activeDeadlineSeconds": 1}))
    kube.create(ledger.job("replace", alone + "sleep 600", every="1s", concurrencyPolicy="Replace"))
    kube.create(ledger.job("daemons", alone + daemons, every="500ms"))
    kube.create(ledger.job("retry", "exit 1", afterFinish="1h", job={"backoffLimit": 2}))

    run = last_run(kube, "limit")
    assert (run["result"], run["reason"]) == ("Failed", "DeadlineExceeded")
    assert len(ledger.entries("limit", "tidied")) == 1
    assert len(cluster.processes(leader_of(kube, "limit"))) == 2

    assert last_run(kube, "replace")["result"] == "Replaced"
    for name in ("replace", "daemons"):
        ledger.wait(name, 3)
        assert ledger.entries(name, "overlap") == ledger.entries(name, "zombie") == []

    run = last_run(kube, "retry")
    assert [entry.id for entry in ledger.entries("retry")] == [run["id"]] * 3
    assert kube.status("retry")["totals"]["failed"] == 1


def test_any_image_works_under_restricted_and_sees_what_a_job_would(cluster, image, tmp_path):
    (tmp_path / "bare").write_text(
        "FROM scratch\nENV FROM_IMAGE=yes\n"
        "COPY --from=localhost/periodicjob /.periodicjob/runtime/bin/busybox /env\n"
    )
    (tmp_path / "json.py").write_text("print('their own json', flush=True)\n")
    (tmp_path / "python").write_text(
        "FROM localhost/periodicjob\nCOPY json.py /theirs/\n"
        "ENV PYTHONPATH=/theirs PYTHONHOME=/opt/python LD_PRELOAD=libm.so.6 "
        "SSL_CERT_FILE=/nowhere\n"
    )
    bare = cluster.build_image(tmp_path, "bare", "bare")
    python = cluster.build_image(tmp_path, "own-python", "python")
    kube = cluster.new_namespace("restricted", {"pod-security.kubernetes.io/enforce": "restricted"})

    def template(image, *command):
        confined = {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        }
        env = [{"name": "odd.name", "value": "a=b c"}, {"name": "LD_LIBRARY_PATH", "value": "/x"}]
        user = {
            "runAsUser": 4321,
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        return job_template(
            image=image,
            container={"command": command, "securityContext": confined, "env": env},
            pod={"securityContext": user, "automountServiceAccountToken": False},
        )

    def output(name):
        assert last_run(kube, name)["result"] == "Succeeded"
        [pod] = kube.list("Pod", f"periodicjob.io/name={name}")
        lines = kube.logs(pod["metadata"]["name"]).splitlines()
        return [line for line in lines if not line.startswith("periodicjob: ")]

    once, warm = {"afterFinish": "1h"}, {"afterFinish": "1h", "inPod": {"replicas": 1}}
    show = "import os, sys; print([os.getuid(), sys.argv[1]]); import json"
    try:
        kube.create(periodic_job("job", jobTemplate=template(bare, "/env"), **once))
        kube.create(periodic_job("bare", jobTemplate=template(bare, "/env"), **warm))
        command = "/opt/python/bin/python3", "-c", show, "$(PERIODICJOB_NAME) $(odd.name)"
        kube.create(periodic_job("python", jobTemplate=template(python, *command), **warm))

        in_job, in_pod = (dict(x.split("=", 1) for x in output(name)) for name in ("job", "bare"))
        differing = {name for name, _ in in_job.items() ^ in_pod.items()}
        ours = {f"PERIODICJOB_{name}" for name in ("NAME", "RUN_ID", "FENCE")}
        assert differing == {"HOSTNAME", *ours}
        assert output("python") == ["[4321, 'python a=b c']", "their own json"]
    finally:
        kube.delete("PeriodicJob")
        kube.delete("Namespace", kube.namespace)


def test_a_token_that_is_turned_off_is_kept_from_the_command(cluster, kube):
    for name, automount in (("open", True), ("closed", False)):
        account = {"metadata": {"name": name}, "automountServiceAccountToken": automount}
        kube.create({"apiVersion": "v1", "kind": "ServiceAccount", **account})
    # With one user and one process namespace, /proc leads into the pod's other containers.
    shared = {"shareProcessNamespace": True, "securityContext": {"runAsUser": 7}}
    pods = {
        "by-template": {"serviceAccountName": "open", "automountServiceAccountToken": False},
        "by-account": {"serviceAccountName": "closed", **shared},
        "allowed": {"serviceAccountName": "closed", "automountServiceAccountToken": True},
    }
    script = (
        "{ find /.periodicjob /var/run/ -name token; cat /proc/*/root/.periodicjob/api/token; }"
        " 2>/dev/null | grep -q . && echo found >/dev/termination-log; true"
    )
    for name, pod in pods.items():
        kube.create(with_command(name, "sh", "-c", script, pod=pod))
    runs = {name: last_run(kube, name) for name in pods}
    assert {run["result"] for run in runs.values()} == {"Succeeded"}
    assert [name for name, run in runs.items() if run.get("message") == "found"] == ["allowed"]

    pod = leader_of(kube, "by-template")
    assert pod["spec"]["serviceAccountName"] == "open"
    assert {each["restartCount"] for each in pod["status"]["initContainerStatuses"]} == {0}
    # The relay outlives the timer, so the leader can still hand over.
    kube.delete("Pod", pod["metadata"]["name"])
    eventually(lambda: kube.status("by-template")["lastRun"]["pod"] != pod["metadata"]["name"])
    assert kube.status("by-template")["totals"]["lost"] == 0


def test_a_timer_may_touch_only_its_own_lease_and_its_pod_keeps_the_templates_extras(cluster, kube):
    shared = [{"name": "shared", "mountPath": "/shared"}]
    helpers = [
        {"name": "init", "command": ["sh", "-c", "echo once >/shared/log"]},
        {"name": "beside", "command": ["sleep", "600"], "restartPolicy": "Always"},
    ]
    work = job_template(
        "echo run >>log; cat log >/dev/termination-log",
        container={"volumeMounts": shared, "workingDir": "/shared"},
        pod={
            "initContainers": [{"image": BUSYBOX, "volumeMounts": shared, **x} for x in helpers],
            "volumes": [{"name": "shared", "emptyDir": {}}],
        },
    )
    kube.create(periodic_job("own", every="1s", inPod={"replicas": 1}, jobTemplate=work))
    eventually(lambda: kube.status("own")["lastRun"]["message"].startswith("once\nrun\nrun"))

    review = {"spec": {"namespace": kube.namespace}}
    review |= {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    kubeconfig = cluster.kubeconfig_for(kube.namespace, "own-periodicjob")
    answer = cluster.kubectl(
        *("create", "-f-", "-ojson", "--validate=false", f"--kubeconfig={kubeconfig}"),
        input=json.dumps(review),
    )
    rights = {
        (*rule["resources"], *rule.get("resourceNames", ())): rule["verbs"]
        for rule in json.loads(answer)["status"]["resourceRules"]
        if not rule["resources"][0].startswith("self")
    }
    assert rights == {
        ("configmaps", "own-periodicjob"): ["list", "watch"],
        ("leases", "own-periodicjob"): ["get", "list", "watch", "patch"],
    }
