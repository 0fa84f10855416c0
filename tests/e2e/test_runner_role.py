"""What the chart's runner role allows, and all that it does not."""

import pytest

from harness import ApiError, Kube, eventually, job_template, periodic_job, run_request
from harness.commands import Commands
from harness.waiting import wait_for_end

VALUE = "$(OTHER),$$(OTHER),$OTHER,`id`;exit${IFS}1"
ORIGIN = {"origin": {"source": {"text": "forged", "namespace": "a", "name": "b"}}}


def echoing(name, **spec):
    """Each run prints its parameter, from the environment and from an argument, and its source."""
    script = 'echo "got [$TARGET] [$1] [$PERIODICJOB_SOURCE]"'
    container = {"args": ["sh", "$(TARGET)"], "env": [{"name": "OTHER", "value": "hidden"}]}
    template = job_template(script, container=container)
    parameters = {"TARGET": "default"}
    return periodic_job(
        name, schedule="@manual", parameters=parameters, jobTemplate=template, **spec
    )


@pytest.fixture
def kubeconfig(cluster, operator, kube):
    """Of an account that holds the runner role, and nothing else."""
    cluster.kubectl("create", "serviceaccount", "ci", "--namespace", kube.namespace)
    role = f"--clusterrole={operator.namespace}:{operator.name}:runner"
    account = f"--serviceaccount={kube.namespace}:ci"
    cluster.kubectl("create", "rolebinding", "ci", role, account, "--namespace", kube.namespace)
    return cluster.kubeconfig_for(kube.namespace, "ci")


def printed(kube, name):
    pods = kube.list("Pod", f"periodicjob.io/name={name}")
    logs = "".join(kube.logs(pod["metadata"]["name"]) for pod in pods)
    return [line.partition("got ")[2] for line in logs.splitlines() if "got " in line]


def test_a_runner_passes_values_that_stay_text_and_waits_for_the_run(cluster, kube, kubeconfig):
    kube.create(echoing("job"))
    kube.create(echoing("warm", inPod={"replicas": 1}))
    pj = Commands(cluster, kube.namespace)
    for name in "job", "warm":
        eventually(lambda name=name: kube.status(name)["engine"])
        pj(f"trigger {name} -p TARGET={VALUE} --wait --kubeconfig {kubeconfig}")
        assert eventually(lambda name=name: printed(kube, name)) == [f"[{VALUE}] [{VALUE}] []"]
    [request, _] = kube.list("pjr")
    wait = "wait", "--for=condition=Complete", f"pjr/{request['metadata']['name']}"
    cluster.kubectl(*wait, f"--kubeconfig={kubeconfig}")


def test_a_runner_can_change_nothing_else_that_is_executed(kube, kubeconfig):
    runner = Kube(kubeconfig, kube.namespace)
    kube.create(echoing("job"))
    eventually(lambda: runner.get("pj", "job"))

    for variable in "OTHER", "LD_PRELOAD", "PERIODICJOB_SOURCE":
        status = wait_for_end(runner, runner.create(run_request("job", parameters={variable: "x"})))
        assert (status["phase"], status["reason"]) == ("Failed", "InvalidRequest")
        assert variable in status["message"]

    posing = run_request("job", "posing") | {"status": ORIGIN}
    posing["metadata"]["annotations"] = {"periodicjob.io/requested-by": "job"}
    assert "origin" not in runner.create(posing)["status"]
    plain = runner.create(run_request("job", "plain") | {"status": ORIGIN})
    assert wait_for_end(runner, plain)["phase"] == "Succeeded"

    trigger = {"metadata": {"annotations": {"periodicjob.io/trigger": "1"}}}
    for forbidden in [
        lambda: runner.patch("pj", "job", {"spec": {"parameters": {"OTHER": ""}}}),
        lambda: runner.patch("pj", "job", trigger),
        lambda: runner.patch("pj", "job", {"status": {"ledger": {}}}, "status"),
        lambda: runner.create(echoing("mine")),
        lambda: runner.delete("pj", "job"),
        lambda: runner.patch("pjr", "plain", {"status": ORIGIN}, "status"),
        lambda: runner.patch("pjr", "plain", {"spec": {"cancel": True}}),
        lambda: runner.delete("pjr", "plain"),
        lambda: runner.patch("ConfigMap", "job-periodicjob", {"data": {}}),
        lambda: runner.create(
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "mine"}}
        ),
        lambda: runner.within("default").create(run_request("job")),
    ]:
        with pytest.raises(ApiError, match=r"^403"):
            forbidden()

    eventually(lambda: not kube.find("pjr", "posing"), 120, 0.5)
    assert printed(kube, "job") == ["[default] [default] []"]
