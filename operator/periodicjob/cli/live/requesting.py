"""Creating PeriodicJobRuns and waiting for them, so that the caller always knows what was asked.

Exit status 1 means that nothing was requested, or that a request has ended without success. Any
other trouble, once a request may exist, is exit status 3.
"""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import click

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.parse import parse_request
from periodicjob.api.request import Phase
from periodicjob.api.times import SECOND, format_duration
from periodicjob.cli.cluster import Cluster, NameParam, completions, explain, title
from periodicjob.cli.options import DurationParam
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import CommandError, OutcomeUnknown, warn
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB, PERIODIC_JOB_RUN
from periodicjob.runs.requests import check_request
from periodicjob.runs.rules import Rules

_ANSWER = live_status.ANSWER_SECONDS * SECOND
_CREATE_TRIES = 4
_WATCH_TRIES = 30
"""About a second each, which outlasts a restart of the API server."""
_OPTIONS = {
    "spec.for": "--for",
    "spec.from": "--from",
    "spec.to": "--to",
    "spec.maxActive": "--max-active",
    "spec.parameters": "-p",
}


def _parameters(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> Json:
    values: dict[str, str] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"write NAME=VALUE, like DRY_RUN=true, not {each[:80]!r}")
        if name in values:
            raise click.BadParameter(f"{name[:80]!r} is given twice; remove one")
        values[name] = value
    return values


def _declared_parameters(ctx: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    async def declared(cluster: Cluster) -> list[str]:
        # While an option lacks its value, click leaves the arguments unparsed.
        name = ctx.params.get("name") or next(iter(ctx.args), None)
        found = await cluster.get(PERIODIC_JOB, name) if name else {"spec": {}}
        return [f"{each}=" for each in found["spec"].get("parameters") or ()]

    return completions(ctx, declared, typed)


def request_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--timeout", type=DurationParam(), help="Stop waiting after this long."),
        click.option("--wait", is_flag=True, help="Wait, and exit with 1 unless all succeeds."),
        click.option(
            "--name",
            "request_name",
            type=NameParam(None),
            help="Name the PeriodicJobRun. Repeating the command then makes no second one.",
        ),
        click.option(
            "-p",
            "--parameter",
            "parameters",
            multiple=True,
            metavar="NAME=VALUE",
            callback=_parameters,
            shell_complete=_declared_parameters,
            help="Override one of spec.parameters. May be repeated.",
        ),
    ):
        command = option(command)
    return command


@dataclass(frozen=True)
class RequestTarget:
    """The PeriodicJob that is asked for runs."""

    found: Json
    rules: Rules | None
    """None if its spec is not the one in force, which then only the operator knows."""

    @classmethod
    async def read(cls, cluster: Cluster, name: str) -> RequestTarget:
        """Fetch it, or raise CommandError if it can run nothing."""
        found = await cluster.get(PERIODIC_JOB, name)
        status = live_status.status_of(found)
        if problem := live_status.why_unreadable(status):
            raise CommandError(f"{title(found)} is stalled: {problem}")
        try:
            return cls(found, live_status.rules_of(found, Clock().now()))
        except SpecError as error:
            if not status.engine:
                raise CommandError(f"{title(found)} has never had a valid spec: {error}") from None
            warn(f"the last valid spec of {title(found)} applies, and not this one: {error}")
            return cls(found, None)

    def checked(self, fields: Json) -> Json:
        """Return a request's spec with the fields that are set, or raise CommandError."""
        meta = self.found["metadata"]
        spec = {"periodicJob": meta["name"], "periodicJobUID": meta["uid"]}
        spec |= {key: value for key, value in fields.items() if value}
        try:
            request = parse_request(spec)
            problems = [*check_request(request, self.rules, Clock().now())] if self.rules else []
        except SpecError as error:
            problems = list(error.problems)
        if problems:
            raise CommandError("; ".join(map(_by_option, problems)))
        return spec


def _by_option(problem: Problem) -> str:
    """Return a problem with the name of the option in place of that of the field."""
    path = problem.field.replace("spec.parameters.", "-p ", 1)
    return f"{_OPTIONS.get(path, path)}: {problem.message}"


@dataclass
class Requester:
    """This makes the requests of one command, and keeps what is known of each."""

    cluster: Cluster
    timeout: int | None
    made: dict[str, LiveRequest] = field(default_factory=dict)
    """By name, the latest version that has been seen."""
    in_doubt: str | None = None
    """The name of a request that the API server may have stored without saying so."""
    _began: int = field(default_factory=lambda: Clock().now())

    @contextmanager
    def accounting(self) -> Iterator[None]:
        """Turn any trouble, Ctrl-C included, into an error that says what has been requested."""
        try:
            yield
        except (ApiError, CommandError) as error:
            cause = explain(error) if isinstance(error, ApiError) else error.message
            raise self._error(cause) from None
        except asyncio.CancelledError, BrokenPipeError:
            raise self._error("interrupted") from None

    def _error(self, cause: str) -> CommandError:
        if not (self.made or self.in_doubt):
            return CommandError(f"nothing was requested: {cause}")
        facts = [f"{names.RUN_KIND} {name} was created" for name in self.made]
        if self.in_doubt:
            facts.append(f"{names.RUN_KIND} {self.in_doubt} may or may not have been created")
        every = " ".join(filter(None, (*self.made, self.in_doubt)))
        see = f"see `kubectl get pjr {every} -n {self.cluster.namespace}`"
        return OutcomeUnknown(f"{', and '.join(facts)}, but {cause}; {see}")

    async def create(self, spec: Json, given: str | None) -> LiveRequest:
        """Create a request, or take up the one with the `given` name if it asks for the same."""
        # With generateName, a repeat of an unanswered create would make a second request.
        name = given or names.request_name(spec["periodicJob"], secrets.token_hex())
        metadata = {"namespace": self.cluster.namespace, "name": name}
        body = {"apiVersion": names.API_VERSION, "kind": names.RUN_KIND, "metadata": metadata}
        found, is_new = await self._create(body | {"spec": spec})
        self.in_doubt = None
        if not is_new and given and not _asks_the_same(found["spec"], spec):
            raise CommandError(f"{names.RUN_KIND} {name} exists, and asks for something else")
        self.made[name] = LiveRequest(found)
        return self.made[name]

    async def _create(self, body: Json) -> tuple[Json, bool]:
        """Return the stored request, and False if it was there before the last try."""
        name, tries, may_exist = body["metadata"]["name"], _CREATE_TRIES, False
        self.in_doubt = name
        while True:
            try:
                return await self.cluster.api.create(PERIODIC_JOB_RUN, body), True
            except ApiError as error:
                if error.status == 409:
                    return await self.cluster.get(PERIODIC_JOB_RUN, name), False
                tries, may_exist = tries - 1, may_exist or error.unsure
                if not (error.unavailable and tries):
                    self.in_doubt = name if may_exist else None
                    raise CommandError(_why_not_created(error, body)) from None
            await asyncio.sleep(1)

    async def taken_up(self, name: str) -> LiveRequest:
        """Wait until the operator has accepted or refused a request."""
        limit = min(self.timeout or _ANSWER, _ANSWER)
        if not await self._until(name, _is_taken_up, limit):
            if why := self.made[name].status.message:
                raise CommandError(f"it is still waiting: {why}")
            raise CommandError(f"no operator has taken it up yet; {live_status.NO_OPERATOR}")
        return self.made[name]

    async def ended(self, name: str, show: Callable[[LiveRequest], None]) -> LiveRequest:
        """Wait until a request has ended, and pass each version of it to `show`."""

        def has_ended(request: LiveRequest) -> bool:
            show(request)
            return request.status.phase.is_final

        left = self._began + self.timeout - Clock().now() if self.timeout else None
        if not await self._until(name, has_ended, left):
            limit = format_duration(self.timeout or 0)
            raise CommandError(f"it has not ended in time ({limit}), and goes on")
        return self.made[name]

    async def _until(
        self, name: str, holds: Callable[[LiveRequest], bool], limit: int | None
    ) -> bool:
        """Watch a request until `holds`, and return False if `limit` milliseconds pass first."""
        failures, end = 0, None if limit is None else Clock().now() + limit

        def check(version: Json) -> bool:
            nonlocal failures
            if version is not self.made[name].found:
                self.made[name], failures = LiveRequest(version), 0
            return holds(self.made[name])

        while True:
            seconds = None if end is None else (end - Clock().now()) / SECOND
            try:
                start = self.made[name].found
                return bool(await self.cluster.until(PERIODIC_JOB_RUN, start, check, seconds))
            except ApiError as error:
                failures += 1
                if not error.unavailable or failures == _WATCH_TRIES:
                    raise CommandError(f"the wait for it broke: {explain(error)}") from None

    def as_json(self) -> list[Json]:
        """Return an entry for each request. One that is in doubt has no spec and no status."""
        doubtful = [{"request": self.in_doubt}] if self.in_doubt else []
        return [*(request.as_json() for request in self.made.values()), *doubtful]

    def exit_if_failed(self) -> None:
        """Exit with 1 if a request has ended in any way but success."""
        phases = (request.status.phase for request in self.made.values())
        if any(phase.is_final and phase is not Phase.SUCCEEDED for phase in phases):
            raise SystemExit(1)


def _asks_the_same(stored: Json, spec: Json) -> bool:
    keys = ("periodicJob", "periodicJobUID", "for", "from", "to", "maxActive", "parameters")
    return all(stored.get(key) == spec.get(key) for key in keys)


def _is_taken_up(request: LiveRequest) -> bool:
    """Return whether the request has runs, has ended, or is behind others in the queue."""
    status = request.status
    if status.phase is not Phase.PENDING or status.total is not None:
        return True
    # The uid comes a moment before the runs. Other reasons are about the PeriodicJob, and pass
    # quickly if it has only just been applied.
    return not status.periodic_job_uid and (status.reason or "").startswith("Waiting")


def _why_not_created(error: ApiError, body: Json) -> str:
    if error.status not in (403, 404):
        return explain(error)
    target = f"pj/{body['spec']['periodicJob']} -n {body['metadata']['namespace']}"
    return (
        f"{explain(error, PERIODIC_JOB_RUN)}. With the right to edit the PeriodicJob, this asks "
        f"for one run: "
        f"kubectl annotate --overwrite {target} {names.TRIGGER}=$(date +%s)"
    )
