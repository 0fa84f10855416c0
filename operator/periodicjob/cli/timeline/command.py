"""The options of `periodicjob timeline`."""

import gc
import re
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from periodicjob.api.times import DAY, MINUTE
from periodicjob.cli.cluster import (
    Cluster,
    Selection,
    connection_options,
    filter_options,
    run_connected,
)
from periodicjob.cli.options import (
    DurationParam,
    from_option,
    output_option,
    seed_option,
    zone_option,
)
from periodicjob.cli.reading.files import Document, documents, file_options
from periodicjob.cli.terminal import CommandError, say, say_json
from periodicjob.cli.timeline.fleet import FILTERS, Fleet
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import CRON_JOB, PERIODIC_JOB
from periodicjob.kube.transport import Request

# Lazily, since `periodicjob --help` loads every command.
lazy from periodicjob.cli.timeline.forecast import make_forecast
lazy from periodicjob.cli.timeline.json_output import as_json
lazy from periodicjob.cli.timeline.page import as_page
lazy from periodicjob.cli.timeline.span import TimelineSpan
lazy from periodicjob.cli.timeline.text import draw

_LONGEST = 35 * DAY


def _read_span(ctx: click.Context, param: click.Parameter, text: str) -> tuple[int, bool]:
    """Return the length, and whether it is written in days or weeks."""
    length = DurationParam().convert(text, param, ctx)
    if not MINUTE <= length <= _LONGEST:
        raise click.BadParameter("write from 1m to 35d")
    return length, bool(re.fullmatch(r"([0-9]+[dw])+", text))


def _read_filters(
    _ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for text in given:
        key, _, value = text.partition("=")
        if key not in FILTERS or not value:
            keys = ", ".join(FILTERS)
            raise click.BadParameter(f"{text!r}: write KEY=VALUE, where KEY is one of {keys}")
        filters.setdefault(key, []).append(value)
    return filters


@click.command()
@file_options
@from_option
@click.option(
    "--span",
    default="24h",
    callback=_read_span,
    metavar="DURATION",
    help="From 1m, which lists all that is due in that minute, to 35d. Default: 24h.",
)
@click.option(
    "--jitter",
    type=DurationParam(),
    help="Also draw the fleet with this jitter, and say what to write.",
)
@zone_option
@click.option(
    "--filter",
    "filters",
    multiple=True,
    callback=_read_filters,
    metavar="KEY=VALUE",
    help="Count only this namespace, schedule or engine. May be repeated.",
)
@click.option("--cronjobs", is_flag=True, help="Count plain CronJobs too.")
@click.option("--in-pod", is_flag=True, help="Count in-pod runs too, though they start no pod.")
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a page to this file."
)
@seed_option
@output_option
@filter_options
@connection_options
def timeline(
    paths: tuple[str, ...],
    now: int,
    span: tuple[int, bool],
    jitter: int | None,
    zone: ZoneInfo,
    filters: dict[str, list[str]],
    cronjobs: bool,
    in_pod: bool,
    html: Path | None,
    seed: str,
    output: str,
    selector: str,
    all_namespaces: bool,
    **connection: str | None,
) -> None:
    """Draw the coming runs of a fleet, with its peaks.

    It reads the cluster unless files are given.
    """
    if jitter and jitter > _LONGEST:
        raise click.BadParameter("write at most 35d", param_hint="--jitter")
    if paths and (selector or all_namespaces or any(connection.values())):
        raise click.UsageError(
            "give files, or choose from a cluster, but not both; --filter chooses within files"
        )
    # A large fleet is many long-lived objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    fleet = Fleet(now, seed, cronjobs=cronjobs, in_pod=in_pod)
    if paths:
        kinds = "PeriodicJob|CronJob" if cronjobs else "PeriodicJob"
        fleet.read(documents(paths, fleet.report, kinds))
    else:
        selection = Selection((), selector, all_namespaces)
        fleet.read(
            run_connected(lambda cluster: _fetch(cluster, selection, cronjobs), **connection)
        )
    fleet.keep_only(filters)

    length, in_days = span
    forecast = make_forecast(
        fleet,
        TimelineSpan.starting(now, length, zone, in_days=in_days),
        jitter,
        all_advice=bool(html) or output == "json",
    )
    if html:
        try:
            html.write_text(as_page(forecast), encoding="utf-8")
        except OSError as error:
            raise CommandError(f"cannot write {html}: {error.strerror}") from None
        say(f"Wrote {html}: {forecast.heading}.", err=True)
    if output == "json":
        say_json(as_json(forecast))
    elif not html:
        draw(forecast, jitter)
    fleet.report.exit_if_failed()


async def _fetch(cluster: Cluster, selection: Selection, cronjobs: bool) -> list[Document]:
    kinds = [PERIODIC_JOB]
    if cronjobs:
        kinds = [PERIODIC_JOB, CRON_JOB] if await _has_crd(cluster) else [CRON_JOB]
    found = []
    for kind in kinds:
        # The items of a built-in list don't say what they are.
        envelope = {"apiVersion": kind.api_version, "kind": kind.name}
        found += [Document(item | envelope) for item in await cluster.select(kind, selection)]
    return found


async def _has_crd(cluster: Cluster) -> bool:
    """Ask discovery, since most users are forbidden to list a kind that is not installed."""
    try:
        path = f"/apis/{PERIODIC_JOB.api_version}"
        served = await cluster.api.send(Request("GET", path, cluster.api.timeout))
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return any(each["name"] == PERIODIC_JOB.plural for each in served["resources"])
