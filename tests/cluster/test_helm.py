"""A release goes from CronJobs to PeriodicJobs and back, under the real Helm 3 and Helm 4."""

import pytest

from harness import ApiError, condition, eventually, periodic_job
from harness.charts import POST_RENDERER, Chart
from harness.commands import Commands
from harness.cronjobs import Past, assert_kept, assert_schedules_go_on, daily
from harness.manifests import cron_job
from harness.release import CHART

OF_A_RELEASE = {
    "labels": {"app.kubernetes.io/managed-by": "Helm"},
    "annotations": {"meta.helm.sh/release-name": "probe"},
}
FAR_OFF = "0 0 29 2 *"


def refusal(request, *arguments):
    """Return why the API server refuses a dry run of this request, if it does."""
    try:
        request(*arguments, dryRun="All")
    except ApiError as error:
        return error.message
    return ""


@pytest.fixture
def policies(cluster):
    """Put the admission policies in force. Return False if the cluster is too old for them."""
    if cluster.options.version == "1.29":
        return False
    cluster.kubectl("apply", "--server-side", "-f", CHART / "files/helm-policy.yaml")
    kube = cluster.new_namespace("probe")

    def pair(name):
        theirs = cron_job(name, FAR_OFF, OF_A_RELEASE)
        return theirs, periodic_job(name, schedule=FAR_OFF) | {"metadata": theirs["metadata"]}

    for first, second in (pair("a"), pair("b")[::-1]):
        kube.create(first)
        eventually(lambda second=second: "Helm would delete" in refusal(kube.create, second))
    kube.delete("Namespace", kube.namespace)
    return True


@pytest.mark.parametrize("major", [pytest.param(3, marks=pytest.mark.long), 4])
def test_there_and_back_loses_no_job_and_a_short_cut_is_refused(
    major, cluster, kube, operator, policies, tmp_path
):
    pj, chart = Commands(cluster, kube.namespace), Chart(tmp_path, major, cluster.env)
    # The clocks skip this time on one day of each year, so it gets the Operator engine.
    manifests = [daily("native"), cron_job("timed", "30 2 25-31 3 *", timeZone="Europe/Berlin")]
    # As a template leaves them that has no value for them.
    manifests[0]["spec"] |= dict.fromkeys(["timeZone", "startingDeadlineSeconds", "suspend"])
    for each in manifests:
        each["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["image"] = (
            "busybox:{{ .Release.Revision }}"
        )
    chart.write(*manifests)

    def helm(verb, *flags, check=True):
        source = [chart.path] if verb in ("install", "upgrade") else []
        return chart.helm(verb, "app", *source, *flags, "-n", kube.namespace, check=check)

    def refused(*arguments):
        result = helm(*arguments, check=False)
        assert result.returncode, result.stdout
        assert_kept(kube, pasts)
        return result.stderr

    def images(kind):
        specs = (
            each["spec"]["jobTemplate"]["spec"]["template"]["spec"] for each in kube.list(kind)
        )
        return [each["containers"][0]["image"] for each in specs]

    def newest_images():
        releases = kube.list("Secret", "owner=helm")
        revision = max(int(each["metadata"]["labels"]["version"]) for each in releases)
        return [f"busybox:{revision}"] * 2

    def go_there():
        assert pj("adopt --all").stdout.count("marked") == 2
        assert not kube.list("pj")
        helm("upgrade", *POST_RENDERER, "--wait")
        for name, engine in (("native", "CronJob"), ("timed", "Operator")):
            eventually(lambda n=name: condition(kube.status(n), "Ready")["status"] == "True")
            assert (kube.status(name)["engine"], kube.status(name)["activeCount"]) == (engine, 1)
        assert images("pj") == newest_images()
        assert_kept(kube, pasts)

    def assert_back():
        assert not kube.list("pj")
        assert [each["spec"]["suspend"] for each in kube.list("CronJob")] == [False, False]
        assert "periodicjob.io" not in str([each["spec"] for each in kube.list("CronJob")])
        assert "keep" not in str([each["metadata"] for each in kube.list("CronJob")])
        assert_kept(kube, pasts)

    helm("install")
    pasts = [Past(kube, "native"), Past(kube, "timed")]
    if policies:
        assert "run `periodicjob adopt native" in refused("upgrade", *POST_RENDERER)

    go_there()
    assert "a CronJob would drop a run" in pj("eject --all").stderr
    first_try = helm("rollback", "1", check=False)
    if first_try.returncode:
        # Helm 3.19 can't roll back to an object that exists and that the last revision lacks.
        assert major == 3 and "no CronJob with the name" in first_try.stderr
        helm("rollback", "1")
    assert images("CronJob") == ["busybox:1"] * 2
    assert_back()

    go_there()
    assert "cannot be imported" in refused("upgrade")
    if policies:
        assert "periodicjob eject" in refused("upgrade", "--take-ownership")
        refused("rollback", "1")
    # After a failed rollback, Helm again deletes by name the CronJobs that the chart had.
    helm("upgrade", *POST_RENDERER)
    assert_kept(kube, pasts)
    pj("eject --all")
    helm("upgrade")
    assert images("CronJob") == newest_images()
    assert_back()
    assert_schedules_go_on(pasts[:1])

    helm("uninstall")
    assert not kube.list("CronJob")


def test_a_rollback_cannot_delete_a_periodic_job_that_has_stopped_its_cron_job(kube, policies):
    if not policies:
        pytest.skip("the admission policies need Kubernetes 1.30")
    theirs = cron_job("report", FAR_OFF, OF_A_RELEASE)
    kube.create(theirs)
    marks = {"periodicjob.io/adopt": "true", "helm.sh/resource-policy": "keep"}
    kube.patch("CronJob", "report", {"metadata": {"annotations": marks}})
    ours = periodic_job("report", schedule=FAR_OFF) | {"metadata": theirs["metadata"]}
    eventually(lambda: kube.create(ours))
    assert not refusal(kube.delete, "pj", "report")

    stopped = {"periodicjob.io/was-suspended": "false"}
    kube.patch("CronJob", "report", {"metadata": {"annotations": stopped}})
    eventually(lambda: "is taking over" in refusal(kube.delete, "pj", "report"))
    kube.delete("CronJob", "report")
    eventually(lambda: not refusal(kube.delete, "pj", "report"))
