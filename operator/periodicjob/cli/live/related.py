"""Fetching the objects that have to do with PeriodicJobs: their requests and their follow-ups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from periodicjob.api.base import Json
from periodicjob.cli.cluster import Cluster, for_each, title
from periodicjob.cli.reading.live_requests import LiveRequest
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import PERIODIC_JOB, PERIODIC_JOB_RUN


@dataclass(frozen=True)
class RelatedObjects:
    """What the cluster says of one PeriodicJob outside its status, as far as the user may look."""

    requests: Sequence[LiveRequest] = ()
    """Oldest first."""
    missing_follow_ups: dict[str, list[str]] = field(default_factory=dict)
    """For onSuccess and onFailure, the names that no PeriodicJob has."""

    @property
    def unfinished(self) -> list[LiveRequest]:
        return [each for each in self.requests if not each.status.phase.is_final]


async def requests_of(cluster: Cluster, found: Sequence[Json]) -> list[list[LiveRequest]]:
    """Return the requests of each PeriodicJob, oldest first."""
    namespaces = {each["metadata"]["namespace"] for each in found}
    listed = await cluster.api.list(
        PERIODIC_JOB_RUN, namespaces.pop() if len(namespaces) == 1 else None
    )
    by_target = defaultdict(list)
    for each in sorted(listed, key=lambda each: each["metadata"]["creationTimestamp"]):
        target = f"{each['metadata']['namespace']}/{each['spec']['periodicJob']}"
        by_target[target].append(LiveRequest(each))
    return [[each for each in by_target[title(job)] if each.is_for(job)] for job in found]


async def related_to(cluster: Cluster, found: Sequence[Json]) -> list[RelatedObjects]:
    """Return what is related to each PeriodicJob. A missing CRD or right leaves its part empty."""
    if not found:
        return []
    try:
        requests = await requests_of(cluster, found)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        requests = [[] for _ in found]
    missing = await _missing_follow_ups(cluster, found)
    return [RelatedObjects(*each) for each in zip(requests, missing, strict=True)]


async def _missing_follow_ups(
    cluster: Cluster, found: Sequence[Json]
) -> list[dict[str, list[str]]]:
    exists = {title(each): True for each in found}

    async def is_missing(namespace: str, name: str) -> bool:
        if (key := f"{namespace}/{name}") not in exists:
            try:
                exists[key] = bool(await cluster.api.get(PERIODIC_JOB, namespace, name))
            except ApiError as error:
                if error.status != 403:
                    raise
                exists[key] = True
        return not exists[key]

    async def look_up(periodic_job: Json) -> dict[str, list[str]]:
        namespace, missing = periodic_job["metadata"]["namespace"], defaultdict(list)
        for key in ("onSuccess", "onFailure"):
            for name in periodic_job["spec"].get(key) or ():
                if await is_missing(namespace, name):
                    missing[key].append(name)
        return dict(missing)

    return await for_each(found, look_up)
