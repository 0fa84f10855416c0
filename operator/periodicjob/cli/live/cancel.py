"""`periodicjob cancel`."""

import click

from periodicjob.api.base import Json
from periodicjob.cli.cluster import Cluster, NameParam, explain, on_cluster, title
from periodicjob.cli.options import output_option
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.cli.terminal import OutcomeUnknown, say, say_json
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB_RUN


@click.command()
@click.argument(
    "names", nargs=-1, required=True, type=NameParam(PERIODIC_JOB_RUN), metavar="REQUEST..."
)
@output_option
@on_cluster
async def cancel(cluster: Cluster, names: tuple[str, ...], output: str) -> None:
    """Start no more runs for a PeriodicJobRun. Active runs go on."""
    found = [await cluster.get(PERIODIC_JOB_RUN, name) for name in dict.fromkeys(names)]
    entries = []
    for request in map(LiveRequest, found):
        status = request.status
        changed = not (status.phase.is_final or request.found["spec"].get("cancel"))
        if changed:
            request = LiveRequest(await _set_cancel(cluster, request.found))
            goes_on = "; an attempt that has begun goes on" if request.status.active else ""
            words = f"cancelled{goes_on}"
        else:
            words = f"had ended: {status.phase}" if status.phase.is_final else "was being cancelled"
        if output == "text":
            say(f"{title(request.found)} {words}")
        entries.append(request.as_json() | {"changed": changed})
    if output == "json":
        say_json(entries)


async def _set_cancel(cluster: Cluster, request: Json) -> Json:
    try:
        return await cluster.patch(PERIODIC_JOB_RUN, request, {"spec": {"cancel": True}})
    except ApiError as error:
        if not error.unsure:
            raise
        doubt = f"{title(request)} may or may not have been cancelled"
        raise OutcomeUnknown(f"{doubt}: {explain(error)}; repeat the command") from None
