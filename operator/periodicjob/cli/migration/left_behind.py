"""What only the operator does for a PeriodicJob, and would stop in silence if it were ejected."""

from collections.abc import Iterable, Iterator

from periodicjob.api.base import Json

_FOLLOW_UPS = ("onSuccess", "onFailure")
_NEED_THE_OPERATOR = {
    **dict.fromkeys(_FOLLOW_UPS, "a CronJob can't start other work when a run ends"),
    "expectSuccessWithin": "a CronJob can't report that no run has succeeded",
}


def what_would_stop(periodic_job: Json, neighbours: Iterable[Json]) -> Iterator[str]:
    """Yield a message for each such field, in its own spec or another of its namespace."""
    for field, why in _NEED_THE_OPERATOR.items():
        if periodic_job["spec"].get(field):
            yield f"spec.{field}: {why}; remove it first"
    name = periodic_job["metadata"]["name"]
    for other in neighbours:
        for field in _FOLLOW_UPS:
            if name in (other["spec"].get(field) or ()) and other["metadata"]["name"] != name:
                source = f"{field} of {other['metadata']['name']}"
                yield f"{source} names it, and can't start a CronJob; remove it there first"
