"""One hostile resource delays no other."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import job_template
from stories.stage import OPERATOR

pytest_plugins = ["stories.fixtures"]

HUNG = {"hangs": "true"}
CROWD = 2000


def hang_on_jobs(kube, port):
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
    webhook = {
        "name": "hangs.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://127.0.0.1:{port}/"},
        "objectSelector": {"matchLabels": HUNG},
        "rules": [rule | {"operations": ["CREATE"]}],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    kube.create(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "hangs"},
            "webhooks": [webhook],
        }
    )


def crowd(kube, name):
    """Active runs, made by hand as the schedule would take over half an hour to."""
    parent = kube.get("pj", name)
    owner = {key: parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
    owner |= {key: parent["metadata"][key] for key in ("name", "uid")}

    def create(number):
        metadata = {"name": f"{name}-by-hand-{number}", "ownerReferences": [owner]}
        metadata["labels"] = {"periodicjob.io/name": name}
        held = job_template(job={"suspend": True})
        kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, **held})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(create, range(CROWD)))


@pytest.mark.long
@pytest.mark.own_cluster
def test_a_huge_template_a_hung_webhook_and_thousands_of_runs_delay_no_other(
    cluster, kube, stage, start_operator
):
    operator = start_operator("--start-connections=2", "--write-connections=2")
    # A slot that waited as long as a hung request would be missed.
    bystander = stage(OPERATOR, "bystander", beat=2)
    bystander.create(concurrencyPolicy="Queue", startingDeadlineSeconds=12)
    crowded = stage(OPERATOR, "crowded", beat=1)
    crowded.create({"job": {"suspend": True}}, concurrencyPolicy="Allow")
    hung = [stage(OPERATOR, f"hung-{number}", beat=1) for number in range(3)]
    for each in hung:
        each.create(jobTemplate=each.work.template() | {"metadata": {"labels": HUNG}})
    ballast = [{"name": f"V{number}", "value": "x" * 100_000} for number in range(10)]
    huge = stage(OPERATOR, "huge").create({"container": {"env": ballast}}, ready=False)
    huge.wait_status(lambda status: status["observedGeneration"] == 1)

    with cluster.hanging_port() as port:
        hang_on_jobs(kube, port)
        crowd(kube, "crowded")
        status = crowded.wait_status(lambda status: status["activeCount"] > CROWD)
        assert len(status["active"]) == 20
        for each in hung:
            each.wait_condition("Healthy", "False")
        now = time.time()
        stage(OPERATOR, "newcomer").create(after="1s").wait_total("succeeded")
        bystander.wait_runs(3, where=lambda ran: ran.slot > now)
        totals = bystander.check_books()
    assert sum(totals.values()) == totals["succeeded"]
    assert operator.get("/healthz").status == 200
