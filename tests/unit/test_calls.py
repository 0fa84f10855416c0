"""HTTP calls, against a real server on loopback."""

import asyncio
import socket
import tracemalloc

import pytest

from harness.server import serve
from periodicjob.api.spec import Http, ValueFrom
from periodicjob.api.status import Run
from periodicjob.api.timers import header_variable
from periodicjob.timer.calls import HttpWork
from periodicjob.timer.work import RunHandle, RunValues

TOKEN = {"secretKeyRef": {"name": "token", "key": "value"}}
NOTHING = RunValues({}, {})


def call(path, environment=None, go=True, stop_after=None, listen=None, values=NOTHING, **fields):
    """Returns whether it succeeded, the run, and the requests that the server got."""
    requests = []
    run = Run(id="ping-1", scheduled_time=1500, due_time=1500)

    async def permit():
        return go

    async def main():
        def handle(*ends):
            return serve(*ends, requests.append)

        if listen:
            server, place = await asyncio.start_unix_server(handle, listen), "app"
        else:
            server = await asyncio.start_server(handle, "127.0.0.1")
            place = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        http = Http.model_validate({"url": f"http://{place}{path}", **fields})
        handle = RunHandle("ping", run, 7, values, permit)
        if stop_after:
            asyncio.get_running_loop().call_later(stop_after, handle.stopping.set_result, None)
        try:
            return await HttpWork(http, environment or {}, sidecar=False).attempt(handle)
        finally:
            server.close()

    return asyncio.run(main()), run, requests


def variable(source):
    return header_variable(ValueFrom.model_validate(source)).encode()


def test_a_call_carries_the_run_and_exactly_what_the_user_wrote():
    headers = [
        {"name": "Authorization", "valueFrom": TOKEN},
        {"name": "Content-Type", "value": "application/json"},
        {
            "name": "X-Gone",
            "valueFrom": {"secretKeyRef": {"name": "a", "key": "b", "optional": True}},
        },
    ]
    environment = {variable(TOKEN): b"Bearer s3cret\n"}
    ok, run, [request] = call("/201?path=a%2Fb%7e", environment, headers=headers, body='{"é": 1}')
    assert (ok, run.http_status) == (True, 201)
    assert (request["method"], request["body"]) == ("POST", '{"é": 1}')
    assert request["target"] == "/201?path=a%2Fb%7e"
    assert "x-gone" not in request["headers"]
    assert request["headers"].items() >= {
        ("authorization", "Bearer s3cret"),
        ("content-type", "application/json"),
        ("periodicjob-name", "ping"),
        ("periodicjob-run-id", "ping-1"),
        ("periodicjob-scheduled-time", "1970-01-01T00:00:01.500Z"),
        ("periodicjob-fence", "7"),
    }


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        ("/200/ok", {"expect": {"body": " ok "}}, None),
        ("/404", {"expect": {"status": [404]}}, None),
        ("/200", {"expect": {"status": [204]}}, "UnexpectedStatus"),
        ("/503/secret", {}, "UnexpectedStatus"),
        ("/302", {"method": "GET"}, "UnexpectedStatus"),
        ("/200/secret", {"expect": {"body": "ok"}}, "UnexpectedBody"),
        ("/endless", {"expect": {"body": "ok"}}, "UnexpectedBody"),
        ("/hang", {"timeout": "200ms"}, "Timeout"),
        ("/hangup", {}, "ConnectionLost"),
        ("/hangup", {"method": "PUT"}, "ConnectionLost"),
        ("/truncated", {}, "ConnectionLost"),
        ("/garbage", {}, "BadResponse"),
    ],
)
def test_each_answer_gets_its_reason_from_one_request_and_leaks_nothing(path, fields, reason):
    ok, run, requests = call(f"{path}?key=secret", **fields)
    assert (ok, run.reason) == (reason is None, reason)
    assert len(requests) == 1
    assert "secret" not in run.model_dump_json()


def test_an_endless_response_takes_bounded_memory():
    tracemalloc.start()
    _, run, _ = call("/endless", timeout="500ms")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.reason == "Timeout"
    assert peak < 5 << 20


def test_a_unix_socket_is_called_and_a_missing_one_is_named(tmp_path):
    path = str(tmp_path / "s")
    _, run, _ = call("/200", unixSocket=path)
    assert (run.reason, run.message) == ("SocketMissing", f"{path}: No such file or directory")
    ok, _, [request] = call("/200", listen=path, unixSocket=path)
    assert (ok, request["headers"]["host"]) == (True, "app")


def test_a_closed_port_is_a_refused_connection():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        _, run, _ = call("", url=f"http://user:secret@127.0.0.1:{unused.getsockname()[1]}/")
    assert run.reason == "ConnectionRefused"
    assert "secret" not in run.message


@pytest.mark.parametrize(
    ("environment", "reason"),
    [({}, "HeaderMissing"), ({variable(TOKEN): b"secret\r\nX-Other: 1"}, "BadRequest")],
)
def test_a_header_that_cannot_be_sent_fails_the_run(environment, reason):
    ok, run, requests = call("/200", environment, headers=[{"name": "Key", "valueFrom": TOKEN}])
    assert (ok, run.reason, requests) == (False, reason, [])
    assert "secret" not in run.message


def test_nothing_is_sent_without_the_go_ahead():
    ok, _, requests = call("/200", go=False)
    assert (ok, requests) == (False, [])


def test_stopping_abandons_a_hung_call():
    ok, _, requests = call("/hang", stop_after=0.5, timeout="1h")
    assert (ok, len(requests)) == (False, 1)


def test_parameters_and_the_attempt_are_headers_and_stay_text():
    parameters = {"CITY": 'Zürich 東京 "$(HOME)" %0A', "EMPTY": ""}
    values = RunValues({"PERIODICJOB_ATTEMPT": "2", **parameters}, parameters)
    _, _, [request] = call("/200", values=values)
    assert request["headers"].items() >= {
        ("periodicjob-attempt", "2"),
        ("periodicjob-parameter-city", parameters["CITY"]),
        ("periodicjob-parameter-empty", ""),
    }


def test_a_line_break_in_a_parameter_adds_no_header():
    ok, run, requests = call("/200", values=RunValues({}, {"A": "a\r\nX-Admin: yes"}))
    assert (ok, run.reason, requests) == (False, "BadRequest", [])


SOURCE = '{"text": "größe"}'


@pytest.mark.parametrize(
    ("fields", "body", "kind"),
    [
        ({}, SOURCE, "application/json"),
        ({"headers": [{"name": "content-type", "value": "text/x"}]}, SOURCE, "text/x"),
        ({"body": "own"}, "own", "text/plain; charset=utf-8"),
        ({"body": ""}, "", "text/plain; charset=utf-8"),
        ({"method": "GET"}, "", None),
        ({"method": "HEAD"}, "", None),
    ],
)
def test_a_follow_up_without_a_body_sends_its_source(fields, body, kind):
    _, _, [request] = call("/200", values=RunValues({"PERIODICJOB_SOURCE": SOURCE}, {}), **fields)
    assert (request["body"], request["headers"].get("content-type")) == (body, kind)
