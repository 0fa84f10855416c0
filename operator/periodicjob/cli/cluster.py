"""Connecting to a cluster as kubectl does, choosing objects in it, and waiting for them."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click
lazy from click.shell_completion import CompletionItem

from periodicjob.api.base import Json
from periodicjob.api.parse import closest
from periodicjob.cli.terminal import CommandError, progress
from periodicjob.kube import config
from periodicjob.kube.cache import Change, Informer
from periodicjob.kube.client import Api
from periodicjob.kube.errors import NO_ANSWER, ApiError, ConfigError
from periodicjob.kube.kinds import PERIODIC_JOB, PERIODIC_JOB_RUN, Kind

_AT_ONCE = 20
_COMPLETION_SECONDS = 3


@dataclass(frozen=True)
class Selection:
    """The objects that the user chose for a command, by name or by label."""

    names: tuple[str, ...] = ()
    selector: str = ""
    all_namespaces: bool = False


@dataclass
class _VersionFound(Exception):
    """This stops the informer at the version that was waited for, before any later one."""

    version: Json


@dataclass(frozen=True)
class Cluster:
    """A connection to the API server, with the namespace that the command works in."""

    api: Api
    namespace: str

    async def get(self, kind: Kind, name: str) -> Json:
        """Return the object, or raise a CommandError that suggests a similar name."""
        if found := await self.api.get(kind, self.namespace, name):
            return found
        # Listing also tells a missing object from a missing CRD.
        others = []
        try:
            page = await anext(self.api.pages(kind, self.namespace, metadata_only=True))
            others = [item["metadata"]["name"] for item in page["items"]]
        except ApiError as error:
            if error.status == 404:
                raise CommandError(explain(error, kind)) from None
            if error.status != 403:
                raise
        guess = closest(name, others)
        raise CommandError(
            f"there is no {kind.name} {name} in namespace {self.namespace}"
            + (f"; did you mean {guess}?" if guess else "")
        )

    async def select(self, kind: Kind, selection: Selection) -> Sequence[Json]:
        if selection.names:
            return [await self.get(kind, name) for name in dict.fromkeys(selection.names)]
        namespace = None if selection.all_namespaces else self.namespace
        return await self.api.list(kind, namespace, labelSelector=selection.selector)

    async def until(
        self, kind: Kind, start: Json, holds: Callable[[Json], object], seconds: float | None
    ) -> Json | None:
        """Return the first version, from `start` on, for which `holds`, or None after `seconds`.

        Raise CommandError if the object is deleted, and ApiError if it can't be watched.
        """
        if holds(start):
            return start

        def check(change: Change, version: Json) -> None:
            if change is not Change.SEEN:
                raise CommandError(f"{kind.name} {title(start)} was deleted")
            if holds(version):
                raise _VersionFound(version)

        namespace, name = start["metadata"]["namespace"], start["metadata"]["name"]
        only = {"fieldSelector": f"metadata.name={name}"}
        informer: Informer[Json] = Informer(
            self.api, kind, namespace, only, dict, check, fail_fast=True
        )
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await informer.run(start)
        except _VersionFound as found:
            return found.version
        return None

    async def patch(self, kind: Kind, target: Json, patch: Json | Sequence[Json]) -> Json:
        namespace, name = target["metadata"]["namespace"], target["metadata"]["name"]
        return await self.api.patch(kind, namespace, name, patch)

    async def delete(self, kind: Kind, target: Json) -> None:
        await self.api.delete(
            kind, *(target["metadata"][key] for key in ("namespace", "name", "uid"))
        )


async def for_each[T](found: Sequence[Json], work: Callable[[Json], Awaitable[T]]) -> list[T]:
    """Run `work` on several objects at a time, and return the results in order.

    The first error cancels the rest, and is raised.
    """
    results: dict[int, T] = {}
    waiting = progress(enumerate(found), "Working", len(found))

    async def worker() -> None:
        for index, each in waiting:
            results[index] = await work(each)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_AT_ONCE):
                workers.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        waiting.close()
    return [results[index] for index in range(len(found))]


def title(found: Json) -> str:
    return f"{found['metadata']['namespace']}/{found['metadata']['name']}"


def annotations(found: Json) -> Json:
    return found["metadata"].get("annotations") or {}


def run_connected(
    work: Callable[[Cluster], Awaitable[Any]],
    namespace: str | None,
    context: str | None,
    kubeconfig: str | None,
) -> Any:
    """Run `work` with a connection, and turn kubeconfig and API errors into CommandError."""
    try:
        credentials = config.load(kubeconfig, context)
    except ConfigError as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise CommandError(f"{reason}; choose a cluster with --kubeconfig and --context") from None

    async def connect() -> Any:
        async with Api.connect(credentials) as api:
            return await work(Cluster(api, namespace or credentials.namespace))

    try:
        return asyncio.run(connect())
    except ApiError as error:
        if error.status == NO_ANSWER:
            raise CommandError(f"cannot reach {credentials.server}: {error.message}") from None
        raise CommandError(explain(error)) from None


def explain(error: ApiError, kind: Kind = PERIODIC_JOB) -> str:
    """Return an API error's message, or what to do if the credentials or the CRD are at fault."""
    if error.status == 401:
        return "the cluster does not accept your credentials; log in again"
    if error.status == 404 and re.search("page not found|the requested resource", error.message):
        remedy = "install the chart, or check --context"
        if kind is PERIODIC_JOB_RUN:
            remedy = f"upgrade the chart, or apply crds/{kind.plural}.yaml"
        return f"this cluster has no {kind.name} CRD; {remedy}"
    return error.message


class NameParam(click.ParamType[str]):
    """The name of an object, which may have its kind in front, as `kubectl get -o name` prints."""

    name = "name"

    def __init__(self, kind: Kind | None = PERIODIC_JOB) -> None:
        self._kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        prefix, _, name = value.rpartition("/")
        short = ("pjr",) if self._kind is PERIODIC_JOB_RUN else ("pj", "cj")
        spellings = (self._kind.plural, self._kind.plural[:-1], *short) if self._kind else ()
        if prefix and prefix.partition(".")[0].lower() not in spellings:
            self.fail(f"write the name alone, and its namespace with -n: {value!r}", param, ctx)
        if not re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", name):
            self.fail(f"{value!r} is not a name that Kubernetes allows", param, ctx)
        return name

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[Any]:
        async def names(cluster: Cluster) -> list[str]:
            assert self._kind
            pages = cluster.api.pages(self._kind, cluster.namespace, metadata_only=True)
            return [item["metadata"]["name"] async for page in pages for item in page["items"]]

        return list(map(CompletionItem, completions(ctx, names, incomplete) if self._kind else ()))


def completions(
    ctx: click.Context, fetch: Callable[[Cluster], Awaitable[list[str]]], typed: str
) -> list[str]:
    """Return the words from a cluster that begin as typed, or none if it is slow or refuses."""

    async def in_time(cluster: Cluster) -> list[str]:
        return await asyncio.wait_for(fetch(cluster), _COMPLETION_SECONDS)

    with suppress(CommandError, TimeoutError):
        connection = map(ctx.params.get, ("namespace", "context", "kubeconfig"))
        return [word for word in run_connected(in_time, *connection) if word.startswith(typed)]
    return []


def connection_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--kubeconfig", metavar="FILE", help="The kubeconfig to use."),
        click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
        click.option("-n", "--namespace", type=NameParam(None), help="Default: the context's."),
    ):
        command = option(command)
    return command


def on_cluster(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Give an async command the connection options, and the Cluster as its first argument."""

    @connection_options
    @wraps(command)
    def run(namespace: str, context: str, kubeconfig: str, **others: Any) -> None:
        run_connected(lambda cluster: command(cluster, **others), namespace, context, kubeconfig)

    return run


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("-l", "--selector", default="", help="Those with these labels: a=b,c!=d."),
        click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
    ):
        command = option(command)
    return command


def selection_options(
    kind: Kind, *, changes: bool
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the arguments that choose objects, and pass them to the command as `selection`.

    A command that `changes` objects acts on all of them only if it is given --all.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.argument("names", nargs=-1, type=NameParam(kind), metavar="[NAME]...")
        @filter_options
        @wraps(command)
        def run(names: tuple[str, ...], selector: str, all_namespaces: bool, **others: Any) -> None:
            everything = others.pop("everything", False)
            if names and (selector or all_namespaces or everything):
                raise click.UsageError("give names, or select with options, but not both")
            if changes and not (names or selector or everything):
                raise click.UsageError(f"name a {kind.name}, or select some with -l or --all")
            command(selection=Selection(names, selector, all_namespaces), **others)

        flag = click.option("--all", "everything", is_flag=True, help=f"Every {kind.name}.")
        return flag(run) if changes else run

    return decorate
