"""Requests, follow-ups, retries and @manual, without a cluster."""

import pytest
import yaml

from harness import run_request

EARLY, LATE = "2026-03-01T00:00:00Z", "2026-03-01T11:00:00Z"


def request(target="report", **spec):
    return yaml.safe_dump(run_request(target, **spec), explicit_start=True)


def findings(cli, text, status):
    found = cli("validate -f - -o json --from 2027-01-01", text, status=status).json
    return [f"{each['severity']}: {each['field']}: {each['message']}" for each in found]


def test_a_request_is_checked_and_is_no_periodic_job(cli, manifest):
    text = request(from_=EARLY, to=LATE, parameters={"N": "2"})
    text += manifest(every="1h", parameters={"N": "1"})
    told = cli("validate -f - --strict --from 2027-01-01", text).stdout
    assert told == "Checked 1 PeriodicJob and 1 PeriodicJobRun: 0 errors, 0 warnings.\n"
    assert [each["name"] for each in cli("next -f - -o json", text).json] == ["report"]
    assert cli("convert -f -", text).stdout == text


@pytest.mark.parametrize(
    ("spec", "needs_target", "told"),
    [
        ({"from_": LATE, "to": EARLY}, False, "spec.to: 2026-03-01T00:00:00Z is before from"),
        ({"from_": EARLY}, False, "spec.to: is required"),
        ({"from_": EARLY, "to": "2028-01-01T00:00:00Z"}, False, "is in the future"),
        ({"maxActive": 2}, False, "spec.maxActive: works only in a backfill"),
        ({"parameters": {"DRY_RUN": True}}, False, "put it in quotes"),
        ({"parameters": {"DRYRUN": "a"}}, True, "is not a parameter of report; write DRY_RUN"),
        ({"from_": EARLY, "to": LATE, "maxActive": 2}, True, "needs `concurrencyPolicy: Allow`"),
        ({"from_": "1970-01-01T00:00:00Z", "to": LATE}, True, "over 100,000 slots"),
    ],
)
def test_a_bad_request_is_an_error(cli, manifest, spec, needs_target, told):
    target = manifest(every="1h", parameters={"DRY_RUN": "false"})
    [finding] = findings(cli, request(**spec) + target, 1)
    assert told in finding
    assert findings(cli, request(**spec), int(not needs_target)) == [finding] * (not needs_target)


@pytest.mark.parametrize(
    ("spec", "told"),
    [
        ({"onSuccess": ["reprot"]}, "spec.onSuccess[0]: reprot is not a PeriodicJob of this"),
        ({"onFailure": ["report", "etl"]}, "spec.onFailure[1]: names this PeriodicJob itself"),
        ({"onFailure": ["${PAGER}"]}, "spec.onFailure[0]: holds the variable ${PAGER}"),
        ({"expectSuccessWithin": "1h"}, "spec.expectSuccessWithin: is no longer than the shortest"),
        ({"retry": {"limit": 1, "delay": "1h"}}, "spec.retry.delay: 1h is no shorter than"),
    ],
)
def test_a_likely_mistake_is_a_warning(cli, manifest, spec, told):
    text = manifest("etl", every="1h", **spec) + manifest(schedule="@manual")
    [finding] = findings(cli, text, 0)
    assert finding.startswith(f"warning: {told}")


def test_manual_has_words_a_reason_and_a_job(cli, manifest):
    text = manifest(schedule="@manual", parameters={"TENANT": "a"})
    shown = cli("next -f -", text)
    assert "Only on request" in shown.stdout
    assert "Operator: It runs only on request" in shown.stdout
    assert shown.stderr == ""
    *_, job = yaml.safe_load_all(cli("render -f -", text).stdout)
    [container] = job["spec"]["template"]["spec"]["containers"]
    assert {"name": "TENANT", "value": "a"} in container["env"]
    assert "with @manual" in cli("timeline -f -", text + manifest("b", every="1h")).output
    [unused] = findings(cli, manifest(schedule="@manual", jitter="5m"), 0)
    assert unused.startswith("warning: spec.jitter: applies to slots")
    [refused] = findings(cli, manifest(schedule="@manual", engine="CronJob"), 1)
    assert "a CronJob needs a schedule; remove `engine: CronJob`" in refused
