"""`periodicjob history`."""

import click

from periodicjob.api.status import Result, Run, Trigger
from periodicjob.api.times import format_time
from periodicjob.cli.cluster import Cluster, NameParam, on_cluster, title
from periodicjob.cli.live.advice import backfill_advice
from periodicjob.cli.live.related import related_to
from periodicjob.cli.options import output_option
from periodicjob.cli.reading import live_status
from periodicjob.cli.terminal import coloured, counted, rough_duration, say, say_columns, say_json
from periodicjob.kube.clock import Clock
from periodicjob.kube.kinds import PERIODIC_JOB

_HEADER = ("SCHEDULED", "RESULT", "TRIGGER", "ATTEMPT", "WAITED", "TOOK", "RUN", "REQUEST", "WHY")
_REQUESTS_SHOWN = 20


@click.command()
@click.argument("name", type=NameParam())
@output_option
@on_cluster
async def history(cluster: Cluster, name: str, output: str) -> None:
    """List the latest runs, and slots that did not run."""
    periodic_job, now = await cluster.get(PERIODIC_JOB, name), Clock().now()
    status = live_status.status_of(periodic_job)
    runs = [*reversed(live_status.waiting_runs(periodic_job, now)), *live_status.known_runs(status)]
    if output == "json":
        say_json([run.dump() for run in runs])
        return
    if runs:
        say_columns((_row(run, now) for run in runs), _HEADER)
    else:
        say(f"{title(periodic_job)} has had no runs.")
    [related] = await related_to(cluster, [periodic_job])
    if requests := related.unfinished:
        say()
        rows = (
            (each.name, coloured(each.status.phase), each.subject, each.progress)
            for each in requests[:_REQUESTS_SHOWN]
        )
        say_columns(rows, ("REQUEST", "PHASE", "ASKS FOR", "PROGRESS"))
        if len(requests) > _REQUESTS_SHOWN:
            say(f"and {len(requests) - _REQUESTS_SHOWN:,} more")
    if step := backfill_advice(periodic_job, status, related, now):
        say(step, err=True)


def _row(run: Run, now: int) -> tuple[str, ...]:
    what, why = run.id, live_status.cause_of(run)
    if (run.count or 1) > 1 and run.first_scheduled_time:
        what = f"{counted(run.count or 1, 'slot')} since {format_time(run.first_scheduled_time)}"
    if run.is_retrying:
        why = ": ".join(filter(None, (live_status.attempt_of(run, now), why)))
    is_waiting = run.result is Result.PENDING and run.start_time is None
    began = now if is_waiting else None if run.is_retrying else run.start_time
    return (
        format_time(run.scheduled_time),
        coloured("Waiting" if is_waiting else run.result),
        "" if run.trigger is Trigger.SCHEDULE else run.trigger,
        "" if is_waiting else str(run.attempt or ""),
        "" if began is None else rough_duration(began - run.due_time),
        live_status.duration_of(run),
        what,
        run.request or "",
        why,
    )
