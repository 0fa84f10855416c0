"""Retries, requests, follow-ups and pauses in timer pods."""

import json
from itertools import pairwise

import pytest

from harness import condition, eventually, job_template, periodic_job, run_request
from harness.timers import Ledger, doubled, leader_of, seconds, start_server, wait_for_standby

pytestmark = pytest.mark.usefixtures("operator")


SLOT = "2020-01-01T01:00:00Z"


def ask(kube, target, **spec):
    return kube.create(run_request(target, **spec))["metadata"]["name"]


def ended(kube, request):
    def status():
        found = kube.get("PeriodicJobRun", request)["status"]
        return found["phase"] not in ("Pending", "Running") and found

    return eventually(status)


def test_a_retry_outlives_its_leader(cluster, kube):
    ledger = Ledger(cluster, kube)
    script = 'note "attempt-$PERIODICJOB_ATTEMPT"; [ $PERIODICJOB_ATTEMPT = 2 ] || exit 3'
    retry = {"limit": 3, "delay": "8s"}
    kube.create(ledger.job("flaky", script, schedule="@manual", retry=retry, replicas=2))
    wait_for_standby(cluster, kube, "flaky")
    request = ask(kube, "flaky")
    [run] = eventually(
        lambda: [each for each in kube.status("flaky")["active"] if each["result"] == "Retrying"]
    )
    assert (run["attempt"], run["exitCode"]) == (1, 3)
    cluster.kill_container(leader_of(kube, "flaky"))

    assert ended(kube, request)["phase"] == "Succeeded"
    [first], [second] = (ledger.entries("flaky", f"attempt-{n}") for n in (1, 2))
    assert first.id == second.id == run["id"]
    assert second.fence > first.fence
    assert second.uptime - first.uptime > 7.9
    status = kube.status("flaky")
    assert (status["retries"], status["totals"]["succeeded"]) == (1, 1)
    assert sum(status["totals"].values()) == 1


@pytest.mark.parametrize("scope", ["Leader", "EveryReplica"])
def test_retried_runs_lead_to_a_pause_that_a_backfill_with_parameters_ends(cluster, kube, scope):
    ledger, pods = Ledger(cluster, kube), 1 if scope == "Leader" else 2
    options = {"replicas": 2, "inPod": {"scope": scope}, "parameters": {"FIXED": "no"}}
    script = '[ "$(FIXED)" = yes ] && note "after-$FROM"'
    failing = {"retry": {"limit": 1, "delay": "1s"}, "pauseAfterFailures": 1}
    options["concurrencyPolicy"] = "Queue"  # So that no newer slot ends the attempts.
    kube.create(ledger.job("etl", script, every="3s", previousTimeEnv="FROM", **options, **failing))

    def paused():
        status = kube.status("etl")
        assert (status["paused"], status["totals"]["failed"]) == (True, pods)
        assert condition(status, "Healthy")["reason"] == "Paused"
        return status["history"][0]["reason"] == "Paused" and status

    assert eventually(paused)["retries"] == pods
    before = ledger.entries("etl")
    assert (len(before), len(doubled(before))) == (2 * pods, pods)

    times = [f"2020-01-01T00:00:0{second}Z" for second in (0, 3, 6, 9)]
    status = ended(kube, ask(kube, "etl", from_=times[1], to=times[3], parameters={"FIXED": "yes"}))
    assert (status["phase"], status["total"], status["succeeded"]) == ("Succeeded", 3, 3)
    for previous, slot in pairwise(times):
        entries = ledger.entries("etl", f"after-{previous}")
        assert [entry.slot for entry in entries] == [seconds(slot)] * pods
    eventually(lambda: kube.status("etl")["totals"]["failed"] > pods)


def test_references_to_a_runs_variables_expand_as_in_a_job(kube):
    env = [
        {"name": "BOTH", "value": "$(TEXT)+$(PLAIN)+$$(TEXT)"},
        {"name": "AGAIN", "value": "$(BOTH)"},
    ]
    script = 'printf "%s|" "$@" "$TEXT" "$BOTH" "$AGAIN" "${PERIODICJOB_SOURCE-unset}"'
    references = "$(TEXT) $$(TEXT) $$$(PLAIN) $(PERIODICJOB_ATTEMPT) $(PERIODICJOB_SOURCE) $(OK)."
    container = {
        "command": ["$(SHELL_NAME)", "-c", f"{script} >/dev/termination-log; exit 1", "sh"],
        "args": references.split(),
        "env": env,
        "envFrom": [{"configMapRef": {"name": "rival"}}],
    }
    rival = {"metadata": {"name": "rival"}, "data": {"TEXT": "from the ConfigMap"}}
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", **rival})
    spec = {
        "schedule": "@manual",
        "jobTemplate": job_template(container=container),
        "parameters": {"TEXT": "", "PLAIN": "p", "SHELL_NAME": "sh"},
        "lastSuccessEnv": "OK",
        "retry": {"limit": 0},
    }
    kube.create(periodic_job("job", **spec))
    kube.create(periodic_job("warm", inPod={"replicas": 1}, **spec))
    text = "$(PLAIN) $$ <periodicjob.io/each-run:PLAIN> 'ü\"\\1\n東"
    requests = [ask(kube, name, parameters={"TEXT": text}) for name in ("job", "warm")]
    in_job, in_pod = (ended(kube, each)["lastRun"]["message"] for each in requests)
    both = f"{text}+p+$(TEXT)"
    told = [text, "$(TEXT)", "$p", "1", "$(PERIODICJOB_SOURCE)", ".", text, both, both, "unset", ""]
    assert in_pod.split("|") == told
    assert in_pod in in_job


def test_a_call_that_gives_up_is_followed_by_a_call_that_says_why(kube, image):
    url = start_server(kube, image)
    manual = {"schedule": "@manual", "inPod": {"replicas": 1}}
    kube.create(periodic_job("page", http={"url": f"{url}/200"}, **manual))
    failing = {"retry": {"limit": 1, "delay": "1s"}, "onFailure": ["page"]}
    http, parameters = {"url": f"{url}/503"}, {"CITY": "Bern"}
    kube.create(periodic_job("sync", http=http, parameters=parameters, **manual, **failing))
    request = ask(kube, "sync", for_=SLOT, parameters={"CITY": "Zürich"})
    assert ended(kube, request)["reason"] == "RunFailed"
    eventually(lambda: kube.status("page")["totals"]["succeeded"])

    *attempts, page = map(json.loads, kube.logs("server").splitlines())
    told = [
        (each["headers"]["periodicjob-attempt"], each["headers"]["periodicjob-parameter-city"])
        for each in attempts
    ]
    assert told == [("1", "Zürich"), ("2", "Zürich")]
    headers, source = page["headers"], json.loads(page["body"])
    assert headers["content-type"] == "application/json"
    assert headers["periodicjob-scheduled-time"] == SLOT
    assert (source["name"], source["run"]["httpStatus"]) == ("sync", 503)
    assert "failed in attempt 2: UnexpectedStatus" in source["text"]
