"""`periodicjob backfill`."""

import asyncio

import click

from periodicjob.api import names
from periodicjob.api.base import Json
from periodicjob.api.request import MAX_BACKFILL_ACTIVE
from periodicjob.api.times import SECOND, format_time
from periodicjob.cli.cluster import Cluster, NameParam, explain, on_cluster, title
from periodicjob.cli.live.missed import SlotRange, missed_ranges, narrowed
from periodicjob.cli.live.related import requests_of
from periodicjob.cli.live.requesting import Requester, RequestTarget, request_options
from periodicjob.cli.options import TimeParam, output_option
from periodicjob.cli.reading import live_status
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import CommandError, coloured, counted, say, say_json
from periodicjob.kube.clock import Clock
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN

_BETWEEN_LINES = 2 * SECOND
_FAILURES_SHOWN = 10


@click.command()
@click.argument("name", type=NameParam())
@click.option("--from", "first", type=TimeParam(), help="The start of the range, included.")
@click.option("--to", "last", type=TimeParam(), help="Its end, included. A date is 00:00 UTC.")
@click.option("--missed", is_flag=True, help="Redo the Missed slots in history, not a range.")
@click.option(
    "--max-active",
    type=click.IntRange(1, MAX_BACKFILL_ACTIVE),
    help="Runs at once. Default: 1. More needs concurrencyPolicy: Allow.",
)
@click.option("--dry-run", is_flag=True, help="Count the slots, and request nothing.")
@request_options
@output_option
@on_cluster
async def backfill(
    cluster: Cluster,
    name: str,
    first: int | None,
    last: int | None,
    missed: bool,
    max_active: int | None,
    dry_run: bool,
    parameters: dict[str, str],
    request_name: str | None,
    wait: bool,
    timeout: int | None,
    output: str,
) -> None:
    """Run each slot of a range in the past, oldest first."""
    if (first is None, last is None) != (missed, missed):
        raise click.UsageError("give either --from and --to, or --missed")
    if missed and request_name:
        raise click.UsageError("--missed takes no --name; it is safe to repeat without one")
    requester = Requester(cluster, timeout)
    with requester.accounting():
        target = await RequestTarget.read(cluster, name)
        if first is None or last is None:
            ranges = await _missed(cluster, target, parameters)
        else:
            ranges = [SlotRange(first, last)]
        shared = {"maxActive": max_active, "parameters": parameters}
        specs = [
            target.checked({"from": format_time(each.first), "to": format_time(each.last)} | shared)
            for each in ranges
        ]
        if dry_run or not ranges:
            _print_plan(target, ranges, specs, output)
            return
        try:
            for times, spec in zip(ranges, specs, strict=True):
                request = await requester.create(spec, request_name)
                if output == "text":
                    asked = f"{_in_words(times, target)} requested"
                    say(f"{title(target.found)}: {asked} ({names.RUN_KIND} {request.name})")
            await _follow(requester, wait, output)
        finally:
            if output == "json" and (entries := requester.as_json()):
                say_json(entries)
    requester.exit_if_failed()


async def _missed(
    cluster: Cluster, target: RequestTarget, parameters: dict[str, str]
) -> list[SlotRange]:
    if not target.rules:
        raise CommandError("--missed needs a valid spec; correct it, or give --from and --to")
    try:
        [requests] = await requests_of(cluster, [target.found])
    except ApiError as error:
        raise CommandError(explain(error, PERIODIC_JOB_RUN)) from None
    return missed_ranges(live_status.status_of(target.found), requests, target.rules, parameters)


def _in_words(times: SlotRange, target: RequestTarget) -> str:
    slots = "the slots"
    if target.rules:
        slots = counted(times.slots(target.rules), "slot")
        times = narrowed(times, target.rules) or times
    return f"{slots} from {format_time(times.first)} to {format_time(times.last)}"


def _print_plan(
    target: RequestTarget, ranges: list[SlotRange], specs: list[Json], output: str
) -> None:
    if output == "json":
        totals = (target.rules and times.slots(target.rules) for times in ranges)
        pairs = zip(specs, totals, strict=True)
        say_json([{"request": None, "spec": s, "status": {"total": n}} for s, n in pairs])
        return
    for times in ranges:
        say(f"{title(target.found)}: {_in_words(times, target)} would be requested")
    if not ranges:
        say(f"{title(target.found)}: its history has no Missed slot that is left to redo")


async def _follow(requester: Requester, wait: bool, output: str) -> None:
    """Wait until each request has been taken up, or with `wait` has ended, and print progress."""
    show = _ProgressPrinter() if output == "text" else lambda _: None
    for name in list(requester.made):
        request = await requester.taken_up(name)
        if wait or request.status.phase.is_final:
            await requester.ended(name, show)


class _ProgressPrinter:
    """This prints how far a request has come, every few seconds at most, and how it has ended."""

    def __init__(self) -> None:
        self._printed: object = None
        self._quiet_until = 0
        self._postponed: asyncio.TimerHandle | None = None

    def __call__(self, request: LiveRequest) -> None:
        status, now = request.status, Clock().now()
        step = request.name, status.phase, request.progress
        if self._postponed:
            self._postponed.cancel()
        if step == self._printed:
            return
        if now < self._quiet_until and not status.phase.is_final:
            seconds = (self._quiet_until - now) / SECOND
            self._postponed = asyncio.get_running_loop().call_later(seconds, self, request)
            return
        self._printed, self._quiet_until = step, now + _BETWEEN_LINES
        say(f"{request.name} ", coloured(status.phase), f": {request.progress}".rstrip(": "))
        if status.phase.is_final and status.failed_times:
            shown = [format_time(time) for time in status.failed_times[:_FAILURES_SHOWN]]
            more = status.failed - len(shown)
            say(f"  Failed: {', '.join(shown)}", f" and {more:,} more" if more else "")
            spec, meta = request.found["spec"], request.found["metadata"]
            slot = f"{spec['periodicJob']} -n {meta['namespace']} --for {shown[-1]}"
            say(f"  To see why: periodicjob logs {slot}")
