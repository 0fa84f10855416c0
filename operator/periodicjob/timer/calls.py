"""Making the HTTP call. No failure's message quotes the request or response: they hold secrets."""

import asyncio
import errno
import os
from collections.abc import Mapping
from types import SimpleNamespace

import aiohttp
from yarl import URL

from periodicjob.api.spec import Expect, Header, Http
from periodicjob.api.status import Run
from periodicjob.api.timers import header_variable
from periodicjob.api.times import SECOND, format_duration, format_time
from periodicjob.runs.variables import ATTEMPT, SOURCE
from periodicjob.timer.work import RunHandle, failed

MAX_COMPARED_BYTES = 64 << 10
_CONNECT_SECONDS = 1


class _Failure(Exception):
    """A failed call. Its arguments are a reason and a message."""


class HttpWork:
    """Work that sends one HTTP request for each attempt."""

    time_limit: int | None = None

    def __init__(self, http: Http, environment: Mapping[bytes, bytes], sidecar: bool) -> None:
        self.retries = http.retries
        self._http, self._environment, self._sidecar = http, environment, sidecar
        self._url = URL(http.url, encoded=http.url.isascii())

    async def reachable(self) -> bool:
        if not self._sidecar:
            return True
        socket = self._http.unix_socket
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                if socket:
                    _, writer = await asyncio.open_unix_connection(socket)
                else:
                    _, writer = await asyncio.open_connection(self._url.host, self._url.port)
        except OSError:
            return False
        writer.close()
        return True

    async def attempt(self, handle: RunHandle) -> bool:
        calling = asyncio.create_task(self._call(handle))
        try:
            await handle.wait_unless_stopped(calling)
        finally:
            calling.cancel()
            await asyncio.wait([calling])
        return not calling.cancelled() and calling.result()

    async def _call(self, handle: RunHandle) -> bool:
        """Send the request when it is due, put the outcome in the run, and return its success."""
        http, run = self._http, handle.run
        try:
            async with (
                asyncio.timeout(http.timeout / SECOND),
                self._session(handle) as session,
                session.request(
                    http.method,
                    self._url,
                    headers=self._headers(handle),
                    data=self._source(handle) or http.body,
                    allow_redirects=False,
                ) as response,
            ):
                await _check_response(response, http.expect or Expect(), run)
        except _Failure as failure:
            cause = failure.args
        except TimeoutError:
            cause = "Timeout", f"no whole response in {format_duration(http.timeout)}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = self._describe(error)
        else:
            return True
        await handle.go()  # No run ends before it is due.
        return failed(run, *cause)

    def _session(self, handle: RunHandle) -> aiohttp.ClientSession:
        """Return a session for one call, as an idle connection may close under a request."""
        connections = 0

        async def connecting(_: aiohttp.ClientSession, __: SimpleNamespace, ___: object) -> None:
            nonlocal connections
            connections += 1
            # aiohttp would send a GET or PUT again, and the first may have been carried out.
            if connections > 1:
                raise _Failure("ConnectionLost", "the server hung up without a response")

        async def connected(_: aiohttp.ClientSession, __: SimpleNamespace, ___: object) -> None:
            # Connecting is done ahead, and only the request waits until the run is due.
            if not await handle.go():
                raise _Failure("Stopped", "it was stopped before the request went out")

        hooks = aiohttp.TraceConfig()
        hooks.on_connection_create_start.append(connecting)
        hooks.on_connection_create_end.append(connected)
        socket = self._http.unix_socket
        return aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(socket) if socket else aiohttp.TCPConnector(),
            headers={"User-Agent": "periodicjob", "Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            trace_configs=[hooks],
        )

    def _source(self, handle: RunHandle) -> str | None:
        """Return the source of a follow-up, if the call is to send that as its body."""
        has_room = self._http.body is None and self._http.method not in ("GET", "HEAD")
        return handle.values.variables.get(SOURCE) if has_room else None

    def _headers(self, handle: RunHandle) -> list[tuple[str, str]]:
        variables, parameters = handle.values
        wanted = [
            *((header.name, self._value(header)) for header in self._http.headers),
            ("PeriodicJob-Name", handle.name),
            ("PeriodicJob-Run-Id", handle.run.id),
            ("PeriodicJob-Scheduled-Time", format_time(handle.run.scheduled_time)),
            ("PeriodicJob-Fence", str(handle.fence)),
            ("PeriodicJob-Attempt", variables.get(ATTEMPT)),
            *((f"PeriodicJob-Parameter-{name}", value) for name, value in parameters.items()),
        ]
        headers = [(name, value) for name, value in wanted if value is not None]
        if self._source(handle) and all(name.lower() != "content-type" for name, _ in headers):
            headers.append(("Content-Type", "application/json"))
        return headers

    def _value(self, header: Header) -> str | None:
        """Return a header's value, or None if it is optional and missing."""
        source = header.value_from
        if not source:
            return header.value
        if (value := self._environment.get(header_variable(source).encode())) is not None:
            # A Secret made from a file usually ends in a line break.
            return os.fsdecode(value).strip()
        reference = source.secret_key_ref or source.config_map_key_ref
        if reference and reference.optional:
            return None
        advice = (
            "if its Secret or ConfigMap was missing, create that and restart the pod; "
            "if the header is new, run `periodicjob sidecar` again and apply the patch"
        )
        raise _Failure("HeaderMissing", f"this pod has no value for {header.name}; {advice}")

    def _describe(self, error: Exception) -> tuple[str, str]:
        """Return the reason and the message for an error of the connection or the request."""
        place = self._http.unix_socket or f"{self._url.host}:{self._url.port}"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", "a bad certificate")
            return "TLSFailed", f"{place}: {cause}"
        if isinstance(error, aiohttp.ClientSSLError):
            return "TLSFailed", f"{place}: the handshake failed"
        if isinstance(error, aiohttp.ClientConnectorDNSError):
            return "HostNotFound", f"{place}: {error.strerror}"
        if isinstance(error, aiohttp.ClientConnectorError):
            reasons = {errno.ECONNREFUSED: "ConnectionRefused", errno.ENOENT: "SocketMissing"}
            cause = os.strerror(error.errno) if error.errno else "no address accepts connections"
            return reasons.get(error.errno or 0, "ConnectionFailed"), f"{place}: {cause}"
        if isinstance(error, aiohttp.ClientResponseError):
            return "BadResponse", f"{place} does not answer in HTTP"
        if isinstance(error, ValueError):
            return "BadRequest", "the URL or a header holds a character that HTTP does not allow"
        return "ConnectionLost", f"{place} hung up before its response was whole"


async def _check_response(response: aiohttp.ClientResponse, expect: Expect, run: Run) -> None:
    """Read the response, set the run's HTTP status, and raise _Failure if it is unexpected."""
    run.http_status = response.status
    if response.status not in (expect.status or range(200, 300)):
        raise _Failure("UnexpectedStatus", f"the response has status {response.status}")
    mismatch = _Failure("UnexpectedBody", "the response is not the text of expect.body")
    body = b""
    # To its end, since the server may still be working, and hanging up could stop it.
    async for chunk in response.content.iter_any():
        if expect.body is not None:
            body += chunk
            if len(body) > MAX_COMPARED_BYTES:
                raise mismatch
        # An endless response is always ready to be read, and would hold up the Lease's renewal.
        await asyncio.sleep(0)
    if expect.body is not None and body.decode(errors="replace").strip() != expect.body.strip():
        raise mismatch
