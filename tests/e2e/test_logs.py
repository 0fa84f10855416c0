"""`logs` and `trigger --wait`, with real pods."""

import pytest

from harness import eventually, job_template, periodic_job
from harness.commands import Commands
from harness.timers import leader_of

NEVER = "0 0 30 2 *"
# The run for the slot in 2020 fails.
SCRIPT = 'echo "run $PERIODICJOB_RUN_ID"; sleep 1; echo done; test "$SLOT" != 2020-01-01T00:00:00Z'


@pytest.fixture
def pj(cluster, namespace):
    return Commands(cluster, namespace)


@pytest.mark.parametrize("engine", ["Operator", "InPod"])
def test_logs_of_the_latest_and_of_a_failed_run(kube, operator, pj, engine):
    kube.create(
        periodic_job("work", SCRIPT, schedule=NEVER, engine=engine, scheduledTimeEnv="SLOT")
    )
    failed = pj("trigger work --for 2020-01-01 --wait", status=1).stdout.split()[2]
    latest = pj.json("trigger work")["id"]
    eventually(
        lambda: (
            kube.status("work")["totals"]["succeeded"] or kube.status("work")["active"][0]["pod"]
        )
    )
    with pj.start("logs work --follow") as following:
        try:
            assert any(line == f"run {latest}\n" for line in following.stdout)
            assert "done\n" in following.stdout
        finally:
            following.kill()
    eventually(lambda: kube.status("work")["totals"]["succeeded"])
    told = pj("logs work --failed").stdout
    # The timer's own lines are on another stream, and can land between the command's.
    own = [line for line in told.splitlines(keepends=True) if not line.startswith("periodicjob: ")]
    assert f"run {failed}\ndone\n" in "".join(own)
    assert latest not in told
    assert failed not in pj(f"logs work --run {latest}").stdout


def test_logs_of_each_attempt_and_of_a_pod_that_is_gone(kube, operator, pj):
    script = 'echo "$WORD $PERIODICJOB_ATTEMPT"; test $PERIODICJOB_ATTEMPT = 2'
    retry, parameters = {"limit": 1, "delay": "1s"}, {"WORD": "default"}
    kube.create(periodic_job("work", script, schedule=NEVER, retry=retry, parameters=parameters))
    restarting = job_template("false", pod={"restartPolicy": "OnFailure"})
    kube.create(periodic_job("gone", schedule=NEVER, jobTemplate=restarting))
    pj("trigger gone")
    assert "attempt 2" in pj("trigger work --for 2020-01-01 -p WORD=$(HOME) --wait").stdout
    assert pj("logs work --for 2020-01-01").stdout == "$(HOME) 2\n"
    assert pj("logs work --attempt 1").stdout == pj("logs work --failed").stdout == "$(HOME) 1\n"

    eventually(lambda: kube.status("gone")["totals"]["failed"])
    eventually(lambda: not kube.list("Pod", "periodicjob.io/name=gone"))
    told = pj("logs gone --failed", status=1).stderr
    assert "`restartPolicy: Never`" in told
    assert "FallbackToLogsOnError" in told


def test_logs_of_a_failed_attempt_in_a_timer_end_with_it(kube, operator, pj):
    retry = {"limit": 1, "delay": "1h"}
    spec = {"retry": retry, "inPod": {"replicas": 1}, "scheduledTimeEnv": "SLOT"}
    kube.create(periodic_job("work", SCRIPT, schedule=NEVER, **spec))
    failed = pj.json("trigger work --for 2020-01-01")["id"]
    eventually(lambda: kube.status("work").get("retries"))
    later = pj.json("trigger work --wait")["id"]
    told = pj("logs work --failed").stdout
    assert f"run {failed}\n" in told
    assert "done\n" in told
    assert later not in told


def test_logs_of_a_run_that_was_lost_with_its_timer(cluster, kube, operator, pj):
    script = "echo halfway; sleep 600"
    kube.create(periodic_job("work", script, schedule=NEVER, inPod={"replicas": 1}))
    pj("trigger work")
    eventually(lambda: kube.status("work")["active"][0]["pod"])
    eventually(lambda: "halfway" in pj("logs work").stdout)
    cluster.kill_container(leader_of(kube, "work"))
    eventually(lambda: kube.status("work")["totals"]["lost"])
    eventually(lambda: "halfway" in pj("logs work --failed").stdout)


def test_trigger_waits_for_its_run_in_busy_timers(kube, operator, pj):
    kube.create(periodic_job("fast", every="100ms", inPod={}))
    kube.create(periodic_job("each", schedule=NEVER, inPod={"scope": "EveryReplica"}))
    eventually(lambda: kube.status("fast")["totals"]["succeeded"])
    [run] = pj.json("trigger fast --wait --timeout 30s")["runs"]
    assert run["trigger"] == "Manual"
    eventually(
        lambda: kube.get("Deployment", "each-periodicjob")["status"]["availableReplicas"] == 2
    )
    runs = pj.json("trigger each --wait --timeout 30s")["runs"]
    assert len({run["pod"] for run in runs}) == 2
