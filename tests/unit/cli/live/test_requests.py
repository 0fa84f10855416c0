"""Which slots are left to redo, and what a command knows after faults in creating a request."""

import asyncio
import json

import pytest

from harness import periodic_job, run_request
from periodicjob.api.status import Result, Run, Status, Trigger
from periodicjob.api.times import HOUR, format_time
from periodicjob.cli.cluster import Cluster
from periodicjob.cli.live.missed import missed_ranges
from periodicjob.cli.live.requesting import Requester
from periodicjob.cli.live.trigger import doubts_about
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import CommandError
from periodicjob.kube.client import Api
from periodicjob.kube.errors import NO_ANSWER, ApiError
from simulation.loop import Loop


def rules(**spec):
    found = periodic_job("etl", parameters={"DRY_RUN": "false"}, **spec)
    meta = {"namespace": "a", "uid": "a", "generation": 1, "creationTimestamp": format_time(0)}
    found["metadata"] |= meta
    return live_status.rules_of(found, 0)


def entry(hour, result, **fields):
    return Run(
        id=f"{result}-{hour}", scheduled_time=hour * HOUR, due_time=0, result=result, **fields
    )


def missed(first, last):
    return entry(last, Result.MISSED, count=last - first + 1, first_scheduled_time=first * HOUR)


def backfill(first, last, status, **spec):
    times = {"from_": format_time(first * HOUR), "to": format_time(last * HOUR)}
    return LiveRequest(run_request("etl", "redo", **times, **spec) | {"status": status})


REDONE = entry(3, Result.SUCCEEDED, trigger=Trigger.BACKFILL, request="redo")
DONE = {"phase": "Succeeded", "total": 4, "succeeded": 4}


@pytest.mark.parametrize(
    ("runs", "requests", "left"),
    [
        ([], [], [(1, 6), (9, 9)]),
        ([REDONE], [], [(1, 2), (4, 6), (9, 9)]),
        ([], [backfill(2, 9, {"phase": "Pending"})], [(1, 1)]),
        ([], [backfill(1, 4, DONE)], [(5, 6), (9, 9)]),
        ([], [backfill(1, 4, DONE, parameters={"DRY_RUN": "false"})], [(5, 6), (9, 9)]),
        ([REDONE], [backfill(1, 4, DONE, parameters={"DRY_RUN": "true"})], [(1, 6), (9, 9)]),
        (
            [],
            [backfill(0, 9, {"phase": "Cancelled", "total": 10, "succeeded": 2, "failed": 1})],
            [(3, 6), (9, 9)],
        ),
        ([], [backfill(1, 9, {"phase": "Failed", "reason": "InvalidRequest"})], [(1, 6), (9, 9)]),
    ],
)
def test_only_slots_that_nobody_has_redone_are_left(runs, requests, left):
    history = [*runs, missed(9, 9), entry(7, Result.FAILED), missed(5, 6), missed(1, 4)]
    ranges = missed_ranges(Status(history=history), requests, rules(every="1h"), {})
    assert ranges == [(first * HOUR, last * HOUR) for first, last in left]


@pytest.mark.parametrize(
    ("spec", "hours", "doubt"),
    [
        ({"every": "2h", "jitter": "1h"}, 2, ""),
        ({"every": "2h"}, 3, "the nearest: 1970-01-01T02:00:00Z and 1970-01-01T04:00:00Z"),
        ({"every": "2h"}, 12, "is in the future"),
        ({"every": "2h"}, 13, "is told that time; is not a slot"),
        ({"schedule": "@manual"}, 3, ""),
    ],
)
def test_a_time_that_is_no_past_slot_is_doubted(spec, hours, doubt):
    told = "; ".join(doubts_about(hours * HOUR, rules(**spec), 10 * HOUR))
    assert doubt in told
    assert bool(told) == bool(doubt)


SILENCE = ApiError(NO_ANSWER, "timed out")
UNREACHABLE = ApiError(NO_ANSWER, "connection refused", sent=False)
FORBIDDEN = ApiError(403, "forbidden")


class FaultyServer:
    """Each create meets the next fault. After SILENCE, the object has been stored all the same."""

    def __init__(self, faults):
        self.faults, self.stored = list(faults), {}

    async def send(self, request):
        if request.method == "GET":
            return self.stored[request.path.rpartition("/")[2]]
        body, fault = json.loads(request.body), self.faults.pop(0) if self.faults else None
        name = body["metadata"]["name"]
        if not fault and name in self.stored:
            raise ApiError(409, "already exists")
        if fault in (None, SILENCE):
            self.stored[name] = body
        if fault:
            raise fault
        return body


@pytest.mark.parametrize(
    ("faults", "stored", "exit_code", "told"),
    [
        ([SILENCE], 1, 0, ""),
        ([UNREACHABLE, SILENCE, UNREACHABLE], 1, 0, ""),
        ([FORBIDDEN], 0, 1, "nothing was requested: forbidden"),
        ([UNREACHABLE] * 4, 0, 1, "nothing was requested: connection refused"),
        ([SILENCE, FORBIDDEN], 1, 3, "may or may not have been created"),
        ([SILENCE, *[UNREACHABLE] * 3], 1, 3, "may or may not have been created"),
    ],
)
def test_a_create_is_repeated_and_any_doubt_is_told(faults, stored, exit_code, told):
    server = FaultyServer(faults)
    requester, code, message = Requester(Cluster(Api(server), "a"), None), 0, ""
    try:
        with asyncio.Runner(loop_factory=Loop) as runner, requester.accounting():
            runner.run(requester.create({"periodicJob": "etl"}, None))
    except CommandError as error:
        code, message = error.exit_code, error.message
    assert (len(server.stored), code) == (stored, exit_code)
    assert told in message
    assert [each["request"] for each in requester.as_json()] == list(server.stored)
