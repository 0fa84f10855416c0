"""The stories in real pods, with the operator installed by Helm."""

from types import SimpleNamespace

import pytest

from stories import basics, causes, failures, fields, pitfalls, requests
from stories.stage import CRON_JOB, IN_POD, OPERATOR, play

pytest_plugins = ["stories.fixtures"]
pytestmark = pytest.mark.timeout(600)


def test_stories_of_jobs(subtests, cluster, kube, work, operator):
    play(subtests, cluster, kube, work, [CRON_JOB, OPERATOR], basics, causes)


def test_stories_of_requests(subtests, cluster, kube, work, operator):
    """Those in which it matters what a real kubelet makes of the variables."""
    stories = SimpleNamespace(
        parameters=requests.a_request_runs_once_with_its_parameters_as_text,
        period=requests.a_backfill_runs_each_slot_with_its_period,
        attempts=failures.attempts_share_an_id_and_count_once,
        source=failures.a_failure_is_followed_once_with_its_cause,
    )
    play(subtests, cluster, kube, work, [OPERATOR], stories)


def test_stories_of_timers(subtests, cluster, kube, work, operator):
    play(subtests, cluster, kube, work, [IN_POD], basics, causes, fields, pitfalls)
