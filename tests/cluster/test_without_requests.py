"""An operator upgraded without the PeriodicJobRun CRD, or without the rights to it."""

import pytest

from harness import eventually, run_request
from harness.waiting import wait_for_end
from stories.stage import OPERATOR

pytest_plugins = ["stories.fixtures"]


def remove_the_crd(cluster):
    cluster.kubectl("delete", "crd", "periodicjobruns.periodicjob.io")
    return cluster.install_crd


def remove_the_rights(cluster):
    rules = cluster.kube.get("ClusterRole", "operator")["rules"]
    older = [
        rule | {"resources": kept}
        for rule in rules
        if (kept := [each for each in rule["resources"] if "periodicjobruns" not in each])
    ]
    cluster.kube.patch("ClusterRole", "operator", {"rules": older})
    return lambda: cluster.kube.patch("ClusterRole", "operator", {"rules": rules})


@pytest.mark.own_cluster
@pytest.mark.parametrize(
    ("remove", "advice"),
    [
        (remove_the_crd, "the CRD periodicjobruns.periodicjob.io is not installed"),
        (remove_the_rights, "the operator's role lacks the rights to periodicjobruns"),
    ],
    ids=["crd", "rights"],
)
def test_schedules_go_on_and_requests_are_served_once_they_can_be(
    cluster, kube, operator, stage, remove, advice
):
    def available():
        return b"\nperiodicjob_requests_available 1" in operator.get("/metrics").data

    operator.stop()
    restore = remove(cluster)
    operator.start()

    ticking = stage(OPERATOR, "ticking", beat=1).create()
    manual = stage(OPERATOR, "manual").create(schedule="@manual")
    source = stage(OPERATOR, "source").create(schedule="@manual", onSuccess=["manual"])
    ticking.wait_total("succeeded", 2)
    manual.trigger("now")
    manual.wait_total("succeeded")
    source.wait_condition("Healthy", "False", "RequestsUnavailable")
    assert not available()
    assert advice in operator.log()
    ticking.edit(suspend=True)

    restore()
    request = kube.create(run_request("source"))
    assert wait_for_end(kube, request)["phase"] == "Succeeded"
    manual.wait_total("succeeded", 2)
    source.wait_condition("Healthy", "True")
    eventually(available)
    assert len(manual.runs()) == 2
    assert "Traceback" not in operator.log()
