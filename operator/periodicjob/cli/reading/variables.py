"""Values that Flux, envsubst or a template engine fills in before Kubernetes sees them."""

import re
from collections.abc import Iterable
from copy import copy
from typing import Any

from periodicjob.api.base import Json
from periodicjob.cli.reading.files import location_of

_VARIABLE = re.compile(
    r"\$?\{\{[^{}]{1,200}\}\}|\$\{[^{}]{1,200}\}|\$\(\w{1,200}\)|\$[A-Za-z_]\w{0,200}"
)

_POD = {"restartPolicy": "Never", "containers": [{"name": "name", "image": "image"}]}
_STAND_INS: Json = {
    "schedule": "@yearly",
    "every": "1w",
    "afterFinish": "366d",
    "at": "8999-01-01T00:00:00Z",
    "after": "1h",
    "alignTo": "Clock",
    "timeZone": "UTC",
    "concurrencyPolicy": "Allow",
    "days": ["Mon"],
    "hours": "00:00-24:00",
    "dates": ["01-01"],
    "from": "1970-01-01T00:00:00Z",
    "to": "8999-01-01T00:00:00Z",
    "url": "http://example",
    "status": [200],
    "name": "name",
    "jobTemplate": {"spec": {"template": {"spec": _POD}}},
    **_POD,
    "env": [{"name": "name"}],
    "containerPort": 1,
    "weight": 1,
    "limit": 1,
}
"""Valid values that suit any other field, by key. The other keys can simply be left out."""


def variable_at(data: Json, field: str) -> str | None:
    """Return the first variable in a field's value, such as `${TIMEZONE}`, if it has one."""
    value: Any = data
    try:
        for step in location_of(field):
            value = value[step]
    except LookupError, TypeError:
        return None
    found = _VARIABLE.search(value) if isinstance(value, str) else None
    return found[0] if found else None


def with_stand_ins(data: Json, fields: Iterable[str]) -> Json:
    """Return a copy in which these fields of the spec don't keep the others from being checked."""
    data = dict(data)
    for field in fields:
        *parents, last = location_of(field)
        if parents[:1] != ["spec"]:
            continue
        parent: Any = data
        for step in parents:
            parent[step] = parent = copy(parent[step])
        if parents[1:] in (["onSuccess"], ["onFailure"]):
            parent[last] = f"stand-in-{last}"
        elif isinstance(last, int):
            parent[last] = _STAND_INS.get(str(parents[-1]), [None])[0]
        elif last in _STAND_INS:
            parent[last] = _STAND_INS[last]
        else:
            del parent[last]
    return data


def is_within(field: str, parents: Iterable[str]) -> bool:
    """Tell whether a field is one of `parents`, or lies below one."""
    return any(f"{field}.".startswith((f"{parent}.", f"{parent}[")) for parent in parents)
