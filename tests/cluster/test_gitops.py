"""PeriodicJobs and PeriodicJobRuns as Helm, Flux, Argo CD and kubectl see them."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from harness import ROOT, ApiError, condition, eventually, periodic_job, run_request
from harness.manifests import end_pod
from harness.programs import program
from harness.trees import BASE, BUCKET_PATCH, CRON_JOB, write_tree

TRACKING = {
    "labels": {
        "app.kubernetes.io/instance": "tracked",
        "app.kubernetes.io/managed-by": "tracked",
        "kustomize.toolkit.fluxcd.io/name": "tracked",
    },
    "annotations": {
        "argocd.argoproj.io/tracking-id": "tracked",
        "meta.helm.sh/release-name": "tracked",
    },
}


def one_for_each_engine():
    return [
        periodic_job("native", schedule="0 4 * * *"),
        periodic_job("timed", every="35m", runOnStart=True),
        periodic_job("warm", every="1s", inPod={}),
    ]


def define_kind(kube, group, kind, schema):
    plural = f"{kind.lower()}s"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    kube.apply(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version],
            },
        }
    )
    eventually(lambda: kube.list(kind) is not None)


def wait_until_seen(kube):
    eventually(lambda: all(each["status"].get("engine") for each in kube.list("pj")))


def argo_health(resource):
    config = yaml.safe_load((ROOT / "deploy/argocd/argocd-cm.yaml").read_text())
    lua = LuaRuntime()
    # Argo CD leaves out most of Lua's libraries, and so does this.
    lua.execute("string, math, io, os = nil")
    lua.globals().obj = lua.table_from(resource, recursive=True)
    health = lua.execute(
        config["data"][f"resource.customizations.health.periodicjob.io_{resource['kind']}"]
    )
    return health.status, health.message


def test_argo_cd_health_follows_the_set_up_and_not_the_runs(kube, start_operator):
    def health(name):
        return argo_health(kube.get("pj", name))

    kube.create(periodic_job("good", schedule="0 4 * * *"))
    kube.create(periodic_job("paused", every="1h", suspend=True))
    kube.create(periodic_job("invalid", schedule="0 25 * * *"))
    kube.create(periodic_job("podless", every="1s", inPod={}))
    kube.create(periodic_job("failing", every="300d", runOnStart=True))
    assert health("good")[0] == "Progressing"

    operator = start_operator()
    eventually(lambda: all(each["status"]["observedGeneration"] == 1 for each in kube.list("pj")))
    eventually(lambda: health("good")[0] == "Healthy")
    eventually(lambda: health("paused") == ("Healthy", "Suspended"))
    assert health("podless")[0] == "Progressing"
    status, message = health("invalid")
    assert status == "Degraded" and "spec.schedule" in message

    end_pod(kube, eventually(lambda: kube.list("Pod", "job-name"))[0], exit_code=3)
    eventually(lambda: condition(kube.status("failing"), "Healthy")["status"] == "False")
    status, message = health("failing")
    assert status == "Healthy" and "need attention" in message

    with operator.frozen():
        kube.patch("pj", "invalid", {"spec": {"schedule": "0 5 * * *"}})
        assert health("invalid")[0] == "Progressing"
    eventually(lambda: health("invalid")[0] == "Healthy")


@pytest.fixture
def flux_health(kube):
    """Gives the names of Flux's expressions that hold for a request, by the API server's CEL."""
    kustomization = yaml.safe_load((ROOT / "deploy/flux/schedules.yaml").read_text())
    [check] = kustomization["spec"]["healthCheckExprs"]
    assert (check.pop("apiVersion"), check.pop("kind")) == ("periodicjob.io/v1", "PeriodicJobRun")
    [version] = kube.get("crd", "periodicjobruns.periodicjob.io")["spec"]["versions"]
    status = version["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["x-kubernetes-validations"] = [
        {"rule": f"![self].exists(status, {expression})", "message": f"{name} holds"}
        for name, expression in check.items()
    ]
    schema = {"type": "object", "properties": {"status": status}}
    define_kind(kube, "example.com", "HealthCheck", schema)

    def health(request):
        body = {"apiVersion": "example.com/v1", "kind": "HealthCheck", "metadata": {"name": "a"}}
        try:
            kube.create(body | {"status": request["status"]}, dryRun="All")
        except ApiError as error:
            return [name for name in check if f"{name} holds" in error.message]
        return []

    return health


def test_argo_cd_and_flux_wait_for_a_request_as_for_a_job(kube, start_operator, flux_health):
    def health(name):
        request = kube.get("pjr", name)
        return request["status"]["phase"], argo_health(request)[0], flux_health(request)

    for name in "good", "bad":
        kube.create(periodic_job(name, schedule="@manual"))
        kube.create(run_request(name, name))
    kube.create(run_request("missing", "orphan"))
    assert health("good") == ("Pending", "Progressing", [])

    start_operator()
    eventually(lambda: "missing" in argo_health(kube.get("pjr", "orphan"))[1])
    assert health("orphan") == ("Pending", "Progressing", [])
    eventually(lambda: health("good") == ("Running", "Progressing", []))

    for name, code in ("good", 0), ("bad", 3):
        [pod] = eventually(lambda name=name: kube.list("Pod", f"periodicjob.io/name={name}"))
        end_pod(kube, pod, code)
    kube.patch("pjr", "orphan", {"spec": {"cancel": True}})
    eventually(lambda: health("good") == ("Succeeded", "Healthy", ["current"]))
    eventually(lambda: health("bad") == ("Failed", "Degraded", ["failed"]))
    eventually(lambda: health("orphan") == ("Cancelled", "Degraded", ["failed"]))


def test_a_name_prefix_reaches_requests_and_follow_ups(cluster, tmp_path):
    manifests = [
        periodic_job("etl", every="1h", onSuccess=["report", "foreign"], onFailure=["report"]),
        periodic_job("report", schedule="@manual"),
        run_request("etl", "redo"),
    ]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    shutil.copy(ROOT / "deploy/kustomize/references.yaml", tmp_path)
    overlay = "{namePrefix: a-, resources: [all.yaml], configurations: [references.yaml]}"
    (tmp_path / "kustomization.yaml").write_text(overlay)
    built = yaml.safe_load_all(cluster.kubectl("kustomize", tmp_path))
    specs = {each["metadata"]["name"]: each["spec"] for each in built}
    assert specs["a-etl"]["onSuccess"] == ["a-report", "foreign"]
    assert specs["a-etl"]["onFailure"] == ["a-report"]
    assert specs["a-redo"] == {"periodicJob": "a-etl"}


def test_kubectl_and_helm_wait_for_a_good_spec_and_fail_on_a_bad_one(
    cluster, namespace, operator, tmp_path
):
    def install(name, schedule, timeout):
        (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
        (tmp_path / "templates").mkdir(exist_ok=True)
        manifest = periodic_job(name, schedule=schedule)
        (tmp_path / "templates/job.yaml").write_text(yaml.safe_dump(manifest))
        command = "install", name, tmp_path, "--wait", f"--timeout={timeout}", "-n", namespace
        return cluster.run("helm", *command, check=False)

    def wait(name, timeout):
        command = "wait", "--for=condition=Ready", f"pj/{name}", f"--timeout={timeout}"
        return cluster.run("kubectl", *command, "-n", namespace, check=False)

    assert install("good", "0 4 * * *", "60s").returncode == 0
    assert wait("good", "60s").returncode == 0
    bad = install("bad", "0 25 * * *", "5s")
    assert wait("bad", "1s").returncode == 1
    if cluster.helm("version", "--short").startswith("v3"):
        pytest.skip("Helm 3 does not wait for custom resources")
    assert bad.returncode == 1 and "Failed" in bad.stderr


def test_nothing_drifts_under_server_side_apply_or_flux(cluster, kube, operator, tmp_path):
    # Of Flux, its command needs no more than that the cluster holds its Kustomization.
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    define_kind(kube, "kustomize.toolkit.fluxcd.io", "Kustomization", anything)
    kustomization = yaml.safe_load((ROOT / "deploy/flux/schedules.yaml").read_text())
    kustomization["metadata"]["namespace"] = kube.namespace
    eventually(lambda: kube.create(kustomization))
    manifests = one_for_each_engine()
    for manifest in manifests:
        manifest["metadata"]["namespace"] = kube.namespace
    (tmp_path / "jobs.yaml").write_text(yaml.safe_dump_all(manifests))

    def flux(verb, *flags):
        source = "--path", tmp_path, "--namespace", kube.namespace
        command = program("flux", "flux"), verb, "kustomization", "schedules", *source, *flags
        return cluster.run(*command, check=False)

    built = flux("build").stdout
    as_flux = "--server-side", "--field-manager=kustomize-controller", "-f", "-"
    cluster.kubectl("apply", *as_flux, input=built)
    wait_until_seen(kube)

    # It reads each object twice, and shows any status write that falls in between.
    diff = "kubectl", "diff", *as_flux
    eventually(lambda: cluster.run(*diff, input=built, check=False).returncode == 0)
    same = flux("diff", "--progress-bar=false")
    assert (same.returncode, same.stdout) == (0, ""), same.stderr
    for resource in kube.list("pj"):
        writers = resource["metadata"]["managedFields"]
        outside_status = [each["manager"] for each in writers if "subresource" not in each]
        assert outside_status == ["kustomize-controller"]

    kube.patch("pj", "timed", {"spec": {"every": "36m"}})
    assert "timed drifted" in flux("diff", "--progress-bar=false").stdout


def test_children_carry_no_marks_of_the_tools_that_track_the_parent(kube, operator):
    for manifest in one_for_each_engine():
        manifest["metadata"] |= TRACKING
        kube.create(manifest)
    for kind in "CronJob", "Job", "Deployment", "Lease", "ConfigMap", "Role", "RoleBinding", "sa":
        children = eventually(lambda kind=kind: kube.list(kind, "periodicjob.io/name"))
        assert "tracked" not in json.dumps(children)


def test_a_converted_overlay_is_accepted_and_makes_the_same_jobs(cluster, kube, operator, tmp_path):
    overlay = f"""
        resources: [../base]
        namespace: {kube.namespace}
        namePrefix: staging-
        commonLabels: {{team: data}}
        configMapGenerator: [{{name: options, literals: [LEVEL=debug]}}]
        patches: [{{path: bucket.yaml}}]
    """
    exported = CRON_JOB + "status: {active: [{name: sweep-1}]}\n"
    files = {"overlay/kustomization.yaml": overlay, "overlay/bucket.yaml": BUCKET_PATCH}
    write_tree(BASE | files | {"base/job.yaml": exported}, tmp_path)
    (tmp_path / ".git").mkdir()
    apply = "apply", "--validate=strict", "-k", tmp_path / "overlay"
    listed = json.loads(cluster.kubectl(*apply, "--dry-run=server", "-o", "json"))["items"]
    [before] = [each["spec"] for each in listed if each["kind"] == "CronJob"]

    cluster.run(Path(sys.executable).with_name("periodicjob"), "convert", "--in-place", tmp_path)
    cluster.kubectl(*apply)

    eventually(lambda: condition(kube.status("staging-sweep"), "Ready").get("status") == "True")
    after = kube.get("CronJob", "staging-sweep")["spec"]
    assert (after["schedule"], after["concurrencyPolicy"]) == (before["schedule"], "Allow")
    old, new = (each["jobTemplate"]["spec"]["template"] for each in (before, after))
    assert new["metadata"]["labels"].items() >= old["metadata"]["labels"].items()
    [container] = new["spec"]["containers"]
    container["env"] = [each for each in container["env"] if "PERIODICJOB" not in each["name"]]
    assert new["spec"] == old["spec"]
    assert container["env"][0] == {"name": "BUCKET", "value": "staging"}
    assert kube.get("ConfigMap", container["envFrom"][0]["configMapRef"]["name"])["data"]
