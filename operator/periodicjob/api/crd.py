"""The CRD and the JSON schema for editors, both generated from the models.

They check shape alone. What a cron expression, a zone or a template means is the operator's to
check, and shows in status.
"""

from collections.abc import Callable
from typing import NamedTuple

from periodicjob.api import names
from periodicjob.api.base import Json, Model
from periodicjob.api.spec import Spec
from periodicjob.api.status import Status
from periodicjob.api.times import DURATION_PATTERN

_DESCRIPTION = "Work that runs on a schedule: on time, never twice, and always accounted for."
_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_RULES = "x-kubernetes-validations"


class _Rule(NamedTuple):
    """One rule, in the language of each schema."""

    message: str
    cel: str
    json_schema: Json


def _exactly_one(message: str, *groups: str) -> _Rule:
    """Return a rule that needs exactly one field. A group such as "days hours" counts as one."""
    split = [group.split() for group in groups]
    present = (" || ".join(f"has(self.{field})" for field in group) for group in split)
    return _Rule(
        message,
        f"[{', '.join(present)}].exists_one(present, present)",
        {"oneOf": [{"anyOf": [{"required": [field]} for field in group]} for group in split]},
    )


def _needs(message: str, field: str, other: str) -> _Rule:
    cel = f"!has(self.{field}) || has(self.{other})"
    return _Rule(message, cel, {"dependencies": {field: [other]}})


def _not_both(message: str, field: str, other: str) -> _Rule:
    cel = f"!(has(self.{field}) && has(self.{other}))"
    return _Rule(message, cel, {"not": {"required": [field, other]}})


_RULES_BY_MODEL = {
    "Spec": [
        _exactly_one(
            "say when with exactly one of schedule, every, afterFinish, at and after",
            *("schedule", "every", "afterFinish", "at", "after"),
        ),
        _exactly_one("say what with exactly one of jobTemplate and http", "jobTemplate", "http"),
        _needs("alignTo goes with every; remove it, or use every", "alignTo", "every"),
        _needs("offset goes with every; remove it, or use every", "offset", "every"),
    ],
    "Window": [
        _exactly_one(
            "a window has days and/or hours, or dates, or from and to; write one window for each",
            *("days hours", "dates", "from to"),
        ),
        _needs("from needs to; add the end of the stretch", "from", "to"),
        _needs("to needs from; add the start of the stretch", "to", "from"),
    ],
    "Header": [_not_both("write value or valueFrom, not both", "value", "valueFrom")],
    "ValueFrom": [
        _exactly_one(
            "write exactly one of secretKeyRef, configMapKeyRef and fieldRef",
            *("secretKeyRef", "configMapKeyRef", "fieldRef"),
        )
    ],
}

_NULL_IN_CRON_JOBS = (
    "timeZone",
    "startingDeadlineSeconds",
    "suspend",
    "successfulJobsHistoryLimit",
    "failedJobsHistoryLimit",
)
"""Charts leave these empty. Server-side apply takes that in a CronJob, so it must here too."""

_HEALTHY = '.status.conditions[?(@.type=="Healthy")]'
_COLUMNS = [
    ("Schedule", "string", ".status.schedule"),
    ("Engine", "string", ".status.engine"),
    ("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
    ("Active", "integer", ".status.activeCount"),
    ("Last result", "string", ".status.lastRun.result"),
    ("Last run", "date", ".status.lastRun.completionTime"),
    # As a date it would be shown as an age, which a time in the future does not have.
    ("Next run", "string", ".status.nextRunTime"),
    ("Age", "date", ".metadata.creationTimestamp"),
]
_WIDE_COLUMNS = [
    ("Healthy", "string", f"{_HEALTHY}.status"),
    ("Reason", "string", f"{_HEALTHY}.reason"),
    ("Suspend", "boolean", ".spec.suspend"),
]


def custom_resource_definition() -> Json:
    status = _schema_of(Status, _for_kubernetes)
    # Tools that wait for a rollout must not take a resource that nobody has seen for a ready one.
    status["default"] = {"observedGeneration": -1}
    status["properties"]["observedGeneration"]["default"] = -1
    status["properties"]["conditions"] |= {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
    }
    status["properties"]["ledger"] = {
        "description": "The operator's private state. Its shape may change in any release.",
        "type": "object",
        _PRESERVE: True,
    }
    # One writer sets these whole. Tracking the owner of each field in them slows every write.
    for name in ("ledger", "lastRun", "totals"):
        status["properties"][name]["x-kubernetes-map-type"] = "atomic"
    columns = [
        {"name": name, "type": kind, "jsonPath": path, "priority": priority}
        for priority, group in enumerate([_COLUMNS, _WIDE_COLUMNS])
        for name, kind, path in group
    ]
    spec = _schema_of(Spec, _for_kubernetes)
    for name in _NULL_IN_CRON_JOBS:
        spec["properties"][name]["nullable"] = True
    schema = _resource(spec, status)
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names.PLURAL}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": names.KIND,
                "plural": names.PLURAL,
                "singular": names.KIND.lower(),
                "shortNames": ["pj"],
            },
            "versions": [version],
        },
    }


def json_schema() -> Json:
    schema = _resource(_schema_of(Spec, _for_editors), {"type": "object"})
    schema["properties"]["apiVersion"]["const"] = names.API_VERSION
    schema["properties"]["kind"]["const"] = names.KIND
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": names.KIND,
        **schema,
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": False,
    }


def _resource(spec: Json, status: Json) -> Json:
    return {
        "description": _DESCRIPTION,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {**spec, "description": "When to run, and what."},
            "status": {**status, "description": "What has happened, and what comes next."},
        },
    }


def _schema_of(model: type[Model], finish: Callable[[Json, list[_Rule]], Json]) -> Json:
    """Return the model's schema as a CRD needs it: no references, nulls, titles or defaults."""
    root = model.model_json_schema()
    definitions = root.pop("$defs")

    def flatten(node: Json) -> Json:
        node = dict(node)
        if "anyOf" in node:
            [choice] = [each for each in node.pop("anyOf") if each != {"type": "null"}]
            node = choice | node
        if "$ref" in node:
            node = definitions[node.pop("$ref").rpartition("/")[2]] | node
        node.pop("default", None)
        title = node.pop("title", None)
        if "items" in node:
            node["items"] = flatten(node["items"])
        if isinstance(node.get("additionalProperties"), dict):
            node["additionalProperties"] = flatten(node["additionalProperties"])
        if "properties" not in node:
            return finish(node, [])
        node["properties"] = {key: flatten(value) for key, value in node["properties"].items()}
        return finish(node, _RULES_BY_MODEL.get(title, []))

    return flatten(root)


def _for_kubernetes(node: Json, rules: list[_Rule]) -> Json:
    # The API server refuses or prunes unknown fields by itself, and forbids saying so.
    if not isinstance(node.get("additionalProperties"), dict):
        node.pop("additionalProperties", None)
    if rules:
        node[_RULES] = [{"rule": rule.cel, "message": rule.message} for rule in rules]
    if node.get("pattern") == DURATION_PATTERN:
        # A pattern that fails is quoted as it is, while a rule has a message.
        advice = "write numbers with units (ms, s, m, h, d, w) and no spaces, like 5m or 1h30m"
        node[_RULES] = [{"rule": f"self.matches('{node.pop('pattern')}')", "message": advice}]
    return node


def _for_editors(node: Json, rules: list[_Rule]) -> Json:
    node.pop(_PRESERVE, None)
    if node.get("format") == "date-time":
        # Many validators take a format for a mere hint.
        node["pattern"] = "^[0-9]{4}-[0-9]{2}-[0-9]{2}[Tt]"
    if rules:
        node["allOf"] = [{**rule.json_schema, "errorMessage": rule.message} for rule in rules]
    return node
