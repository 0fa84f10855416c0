"""A typing mistake is corrected, and another feature is never offered as a spelling."""

import random
import re

import pytest

from harness import job_template
from periodicjob.api.spec import Spec

FIELDS = [field.alias for field in Spec.model_fields.values()]


@pytest.fixture
def message(cli, manifest):
    def only_finding(**spec):
        text = manifest(**{"every": "1h"} | spec)
        [finding] = cli("validate -f - --strict -o json", text, status=1).json
        return finding["message"]

    return only_finding


def test_one_slip_in_a_field_is_corrected_to_that_field(message):
    rng = random.Random(1)
    for field in (each for each in FIELDS if len(each) > 4):
        at = rng.randrange(len(field) - 1)
        before, letter, following, after = field[:at], field[at], field[at + 1], field[at + 2 :]
        slips = {following, letter * 2 + following, following + letter, f"q{following}"}
        spellings = {before + each + after for each in slips} | {field.upper()}
        for written in spellings - {field}:
            assert message(**{written: 1}) == f"unknown field; write {field}"


@pytest.mark.parametrize(
    "field",
    ["include", "minActive", "stopAt", "afterStart", "scheduledTime", "jobTemplateRef", "timeout",
     "retries", "replicas", "hours", "completionPolicy", "jobsHistoryLimit"],
)  # fmt: skip
def test_another_feature_is_not_offered_for_an_unknown_field(message, field):
    assert message(**{field: 1}) == "unknown field; `kubectl explain periodicjob.spec` lists them"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("activeDeadlineSeconds", 60),
        ("ttlSecondsAfterFinished", 60),
        ("restartPolicy", "OnFailure"),
        ("template", job_template()["spec"]["template"]),
    ],
)
def test_a_field_of_the_job_is_sent_to_where_it_works(cli, manifest, message, field, value):
    place = re.fullmatch(r"unknown field here; move it under (\S+)", message(**{field: value}))[1]
    holder = spec = {"jobTemplate": job_template()}
    for step in place.split("."):
        holder = holder[step]
    holder[field] = value
    assert cli("validate -f - -o json", manifest(every="1h", **spec)).json == []


@pytest.mark.parametrize(
    ("level", "field", "advice"),
    [
        ("pod", "imagePullPolicy", "it is a field of a container"),
        ("pod", "volumeMounts", "it is a field of a container"),
        ("container", "volumes", "it is a field of jobTemplate.spec.template.spec"),
        ("job", "startingDeadlineSeconds", "it is a field of the resource's spec"),
        ("job", "backoffLimitPerPod", "check its spelling and indentation"),
        ("container", "envFile", "check its spelling and indentation"),
        ("container", "port", "write ports"),
        ("pod", "terminationGracePeriod", "write terminationGracePeriodSeconds"),
    ],
)
def test_an_unknown_field_in_the_template(message, level, field, advice):
    assert message(jobTemplate=job_template(**{level: {field: 1}})).endswith(advice)


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"concurrencyPolicy": "Disallow"}, "write one of "),
        ({"concurrencyPolicy": "AllowNone"}, "write one of "),
        ({"concurrencyPolicy": "Alow"}, "write Allow"),
        ({"jitterPolicy": "Unstable"}, "write one of "),
        ({"alignTo": "Weekdays"}, "write one of "),
        ({"alignTo": "daily"}, "write Day"),
        ({"only": [{"days": ["Monthly"]}]}, "write one of "),
        ({"only": [{"days": ["Thurs"]}]}, "write Thu"),
        ({"startingDeadlineSeconds": "010"}, "and the leading 0"),
    ],
)
def test_a_value_is_corrected_only_to_the_one_meant(message, spec, advice):
    assert advice in message(**spec)
