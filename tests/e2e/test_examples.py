"""What a newcomer sees: examples/, and the commands of the first page."""

from harness import ROOT, eventually
from harness.docs import code_block

EXPECTED = {
    "after-flaky": ("Operator", "Succeeded"),
    "failing": ("Operator", "Failed"),
    "flaky": ("Operator", "Succeeded"),
    "heartbeat": ("InPod", "Succeeded"),
    "hello": ("CronJob", "Succeeded"),
    "ping": ("InPod", "Succeeded"),
    "poll": ("Operator", "Succeeded"),
}


def test_the_examples_and_the_getting_started_page(cluster, operator, kube):
    env = cluster.env_in(kube.namespace)

    def shell(containing):
        script = code_block("getting-started.md", containing)
        return cluster.run("sh", "-ec", script, env=env, cwd=ROOT).stdout

    def outcomes():
        statuses = {each["metadata"]["name"]: each["status"] for each in kube.list("pj")}
        return {name: (s["engine"], s["lastRun"]["result"]) for name, s in statuses.items()}

    shell("kubectl apply -f examples/")
    eventually(lambda: outcomes() == EXPECTED, 150, 0.5)
    assert kube.status("ping")["lastRun"]["httpStatus"] == 200
    assert kube.status("failing")["lastRun"]["exitCode"] == 3
    assert kube.status("flaky")["lastRun"]["attempt"] == 3

    assert "the disk is full" in shell("status failing")
    assert "02:30" in shell("periodicjob next")
    shell("trigger report")
    assert kube.status("report")["lastRun"]["trigger"] == "Manual"
