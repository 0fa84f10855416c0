"""The ways to install the operator, each on a cluster that has none."""

import shutil

import pytest
import yaml

from harness import ROOT, Release, condition, consistently, eventually, periodic_job
from harness.docs import code_block
from harness.release import CHART

pytestmark = pytest.mark.own_cluster

CRD = "periodicjobs.periodicjob.io"
REQUEST_CRD = "periodicjobruns.periodicjob.io"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def wait_for_success(kube, name):
    eventually(lambda: kube.status(name)["totals"]["succeeded"], 90)


def spec_fields(crd):
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema["properties"]["spec"]["properties"]


def test_a_release_from_install_to_reinstall(cluster, image, evidence, tmp_path):
    cluster.kubectl("delete", "-f", ROOT / "crds")
    home = cluster.new_namespace("operator", RESTRICTED).namespace
    optional = {"networkPolicy": {"enabled": True}, "metrics": {"dashboard": {"enabled": True}}}
    release = Release(cluster, image, namespace=home, values=optional)
    evidence["log"] = release.log

    older = shutil.copytree(CHART, tmp_path / "chart")
    crd = yaml.safe_load((older / "files/crds/periodicjobs.yaml").read_text())
    del spec_fields(crd)["prewarm"]
    (older / "files/crds/periodicjobs.yaml").write_text(yaml.safe_dump(crd))
    release.install(chart=older)
    assert "prewarm" not in spec_fields(cluster.kube.get("crd", CRD))
    release.install()
    assert "prewarm" in spec_fields(cluster.kube.get("crd", CRD))

    assert len(release.pods()) == 2
    assert "Succeeded" in cluster.helm("test", release.name, "--namespace", home)
    eventually(lambda: not release.kube.list("pj"))

    kube = cluster.new_namespace()
    for role in "view", "edit", "admin":
        binding = "rolebinding", role, f"--clusterrole={role}", f"--user={role}"
        cluster.kubectl("create", *binding, "--namespace", kube.namespace)

    def may(role, verb, *resource):
        question = "auth", "can-i", verb, *resource, f"--as={role}", "-n", kube.namespace
        return cluster.kubectl(*question, check=False).strip() == "yes"

    for crd in CRD, REQUEST_CRD:
        assert may("view", "list", crd) and may("edit", "create", crd)
        assert may("admin", "delete", crd) and not may("view", "create", crd)
        for verb in "patch", "update":
            assert not may("admin", verb, crd, "--subresource=status")

    kube.create(periodic_job("nightly", every="1d"))
    [cron_job] = eventually(lambda: kube.list("CronJob"))
    release.uninstall()
    for crd in CRD, REQUEST_CRD:
        assert "deletionTimestamp" not in cluster.kube.get("crd", crd)["metadata"]
    assert kube.find("pj", "nightly")

    release.install(replicaCount=1)
    kube.patch("pj", "nightly", {"spec": {"suspend": True}})
    [same] = eventually(lambda: [each for each in kube.list("CronJob") if each["spec"]["suspend"]])
    assert same["metadata"]["uid"] == cron_job["metadata"]["uid"]


@pytest.mark.long
def test_releases_for_namespaces_and_labels_coexist_without_cluster_roles(cluster, image, evidence):
    roles = {each["metadata"]["name"] for each in cluster.kube.list("ClusterRole")}
    served, other = cluster.new_namespace("served"), cluster.new_namespace("other")
    releases = {}
    for shard in "a", "b":
        values = {
            "crds": {"install": False},
            "replicaCount": 1,
            "watchNamespaces": [served.namespace],
            "selector": f"shard={shard}",
            "test": {"labels": {"shard": shard}},
        }
        releases[shard] = Release(cluster, image, f"periodicjob-{shard}", values=values)
        evidence[f"log of {shard}"] = releases[shard].log
        releases[shard].install()
    assert {each["metadata"]["name"] for each in cluster.kube.list("ClusterRole")} == roles

    def create(kube, name, shard, **spec):
        manifest = periodic_job(name, **spec)
        manifest["metadata"]["labels"] = {"shard": shard}
        kube.create(manifest)

    create(served, "job", "a", after="1s")
    create(served, "timer", "b", every="1s", inPod={"replicas": 1})
    create(served, "unclaimed", "c", after="1s")
    create(other, "elsewhere", "a", after="1s")
    wait_for_success(served, "job")
    wait_for_success(served, "timer")
    unseen = {"observedGeneration": -1}
    consistently(lambda: served.status("unclaimed") == other.status("elsewhere") == unseen, 1)

    assert "Succeeded" in cluster.helm("test", "periodicjob-a", "--namespace=periodicjob")
    for release in releases.values():
        assert release.leader()
        refused = [e for e in cluster.audit(release.user) if e["responseStatus"]["code"] == 403]
        assert [event["requestURI"] for event in refused] == []


@pytest.mark.long
def test_the_install_without_helm_runs_timers_from_the_named_image(cluster, image, kube, tmp_path):
    shutil.copytree(ROOT / "deploy/operator", tmp_path / "periodicjob/deploy/operator")
    kustomization = yaml.safe_load(code_block("gitops.md", "kind: Kustomization"))
    repository, tag = image.rsplit(":", 1)
    kustomization["images"][0] |= {"newName": repository, "newTag": tag}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    cluster.kubectl("delete", "-f", ROOT / "crds")
    cluster.kubectl("apply", "-k", tmp_path)

    eventually(lambda: kube.create(periodic_job("timer", every="1s", inPod={"replicas": 1})))
    wait_for_success(kube, "timer")
    eventually(lambda: condition(kube.status("timer"), "Ready")["status"] == "True")
    [pod] = kube.list("Pod")
    assert pod["spec"]["initContainers"][0]["image"] == image
