"""The dashboard and the alerts, on a real Prometheus that scrapes real operators."""

import json
import re
import subprocess
from contextlib import suppress

import pytest
import urllib3

from harness import ROOT, eventually, periodic_job
from harness.manifests import end_pod
from harness.programs import debian_program
from harness.release import CHART
from harness.shell import free_ports


@pytest.fixture
def operators(start_operator):
    return [start_operator(), start_operator()]


@pytest.fixture
def query(operators, tmp_path):
    targets = [f"127.0.0.1:{operator.port}" for operator in operators]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [{"job_name": "periodicjob", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    [port] = free_ports(1)
    command = [
        debian_program("prometheus", "prometheus"),
        f"--config.file={tmp_path}/config.json",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query"
        with suppress(urllib3.exceptions.HTTPError):
            answer = urllib3.request("GET", url, fields={"query": expression}, retries=False)
            assert answer.status == 200, answer.data
            return [each for each in answer.json()["data"]["result"] if each["value"][1] != "NaN"]
        return []

    with subprocess.Popen(command) as prometheus:
        yield query
        prometheus.kill()


def test_every_panel_has_data_and_a_deleted_resource_leaves_none(kube, operators, query):
    kube.create(periodic_job("good", every="1s", concurrencyPolicy="Skip"))
    kube.create(periodic_job("bad", every="1s", concurrencyPolicy="Skip"))
    kube.create(periodic_job("invalid", schedule="0 25 * * *"))
    kube.create(periodic_job("bad-paused", every="1s", pauseAfterFailures=1))
    retry = {"limit": 100, "delay": "1s", "maxDelay": "1s"}
    kube.create(periodic_job("bad-retrying", every="2s", concurrencyPolicy="Queue", retry=retry))
    kube.create(periodic_job("forgotten", every="35m", suspend=True, expectSuccessWithin="2s"))
    # For the API errors: the operator is refused this one's CronJob.
    quota = {"hard": {"count/cronjobs.batch": "0"}}
    kube.create(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": quota}
    )
    kube.create(periodic_job("refused", every="1h"))

    def end_runs():
        for pod in kube.list("Pod", fieldSelector="status.phase=Pending"):
            end_pod(kube, pod, exit_code=int(pod["metadata"]["name"].startswith("bad")))

    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        text = (
            target["expr"].replace("$namespace", kube.namespace).replace("$__rate_interval", "1m")
        )
        # A fallback would hide a misspelt metric.
        text = text.removesuffix(" or vector(0)")
        eventually(lambda text=text: end_runs() or query(text), interval=0.3)

    def alerts():
        labels = (each["metric"] for each in query("ALERTS"))
        return {(each["alertname"], each.get("periodicjob")) for each in labels}

    wanted = {
        ("PeriodicJobFailing", "bad"),
        ("PeriodicJobPaused", "bad-paused"),
        ("PeriodicJobNoRecentSuccess", "forgotten"),
        ("PeriodicJobNotReady", "invalid"),
    }
    # Each has one alert, and the run that is still retrying has none.
    judged = {"bad-retrying", *(resource for _, resource in wanted)}

    def has_the_wanted_alerts():
        end_runs()
        assert {each for each in alerts() if each[1] in judged} == wanted
        return True

    eventually(has_the_wanted_alerts, interval=0.3)
    assert not {name for name, resource in alerts() if resource == "good" or "Leaderless" in name}
    assert sorted(each["value"][1] for each in query("periodicjob_leader")) == ["0", "1"]
    assert len(query('periodicjob_ready{periodicjob="good"}')) == 1

    served = "".join(operator.get("/metrics").data.decode() for operator in operators)
    documented = re.findall(
        r"^\| `(periodicjob_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.M
    )
    families = re.findall(r"^# TYPE (periodicjob_\w+)(?<!_created) ", served, re.M)
    assert set(families) == set(documented)

    kube.delete("pj")
    eventually(lambda: not query('{periodicjob!=""}'))
    for line in operators[0].log().splitlines():
        assert json.loads(line)["message"]
