"""What can be said of a jobTemplate without a server, from the kubernetes package's models."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

lazy from kubernetes.client import models

from periodicjob.api.base import Json
from periodicjob.api.parse import MAX_PROBLEMS, Location, field_path, wrong_type
from periodicjob.api.spec import Spec
from periodicjob.api.spelling import correct_spelling
from periodicjob.cli.reading.files import Severity

_SCALARS = {"str": (str, "text"), "int": (int, "a whole number"), "bool": (bool, "true or false")}
# The models call these text, but a quantity may be written as a number.
_QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor"}
_POD = ("spec", "jobTemplate", "spec", "template", "spec")
_LEVELS = {
    "V1JobTemplateSpec": "jobTemplate",
    "V1JobSpec": "jobTemplate.spec",
    "V1PodTemplateSpec": "jobTemplate.spec.template",
    "V1PodSpec": "jobTemplate.spec.template.spec",
    "V1Container": "a container",
}
"""The models between which a wrong indentation moves a field, and what to call each."""


class Remark(NamedTuple):
    severity: Severity
    field: str
    message: str


class _Shape(NamedTuple):
    types: dict[str, str]
    required: list[str]


def check_template(template: Json, *, as_job: bool) -> list[Remark]:
    """Return the template's errors and warnings. `as_job` is False if it is for timer pods."""
    remarks: list[Remark] = []
    _check(template, "V1JobTemplateSpec", _POD[:2], remarks)
    if template.get("spec") and not any(remark.severity == "error" for remark in remarks):
        remarks += _common_errors(template["spec"], as_job)
    return remarks[:MAX_PROBLEMS]


@cache
def _shape(model_name: str) -> _Shape:
    model = getattr(models, model_name)
    return _Shape(
        {model.attribute_map[name]: kind for name, kind in model.openapi_types.items()},
        [
            field.serialization_alias or name
            for name, field in model.model_fields.items()
            if field.is_required()
        ],
    )


def _check(value: Any, kind: str, location: Location, remarks: list[Remark]) -> None:
    wanted = None
    if value is None or kind in ("object", "datetime") or len(remarks) >= MAX_PROBLEMS:
        return
    if kind in _SCALARS:
        if type(value) is not _SCALARS[kind][0] and not _is_quantity(value, location):
            wanted = _SCALARS[kind][1]
    elif kind.startswith("List["):
        if isinstance(value, list):
            for index, item in enumerate(value):
                _check({} if item is None and "V1" in kind else item, kind[5:-1],
                       (*location, index), remarks)  # fmt: skip
        else:
            wanted = "a list"
    elif not isinstance(value, dict):
        wanted = "a mapping of fields"
    elif kind.startswith("Dict[str, "):
        for key, item in value.items():
            _check(item, kind[10:-1], (*location, key), remarks)
    else:
        _check_fields(value, kind, location, remarks)
    if wanted:
        remarks.append(Remark("error", field_path(location), wrong_type(value, wanted)))


def _is_quantity(value: object, location: Location) -> bool:
    return type(value) in (int, float) and not _QUANTITIES.isdisjoint(location[-2:])


def _check_fields(value: Json, kind: str, location: Location, remarks: list[Remark]) -> None:
    shape = _shape(kind)
    for key, item in value.items():
        if key in shape.types:
            _check(item, shape.types[key], (*location, key), remarks)
        elif len(remarks) < MAX_PROBLEMS:
            remarks.append(
                Remark("warning", field_path((*location, key)), _unknown_field(key, kind))
            )
    remarks += (
        Remark("error", field_path((*location, key)), "is required")
        for key in shape.required
        if value.get(key) is None
    )


def _unknown_field(key: str, kind: str) -> str:
    """Say where a field belongs if it is one of another level, or else how it is spelt."""
    if kind in _LEVELS and key not in ("metadata", "spec", "name"):
        places = [place for model, place in _LEVELS.items() if key in _shape(model).types]
        if any(key == field.alias for field in Spec.model_fields.values()):
            places.insert(0, "the resource's spec")
        if places:
            return f"unknown field here; it is a field of {' and of '.join(places)}"
    if spelling := correct_spelling(key, _shape(kind).types):
        return f"unknown field; write {spelling}"
    return "unknown field; check its spelling and indentation"


def _common_errors(job: Json, as_job: bool) -> Iterator[Remark]:
    """Yield the API server's commonest objections to a template whose types are right."""
    pod = job["template"].get("spec")
    if not pod:
        return
    if as_job and pod.get("restartPolicy") not in ("Never", "OnFailure"):
        yield Remark("error", field_path((*_POD, "restartPolicy")), "write Never or OnFailure")
    if job.get("selector") and not job.get("manualSelector"):
        yield Remark(
            "error", field_path((*_POD[:3], "selector")), "Kubernetes sets it; leave it out"
        )
    volumes = {volume["name"] for volume in pod.get("volumes") or ()}
    for group in ("initContainers", "containers"):
        for index, container in enumerate(pod.get(group) or ()):
            if not container.get("image"):
                yield Remark("error", field_path((*_POD, group, index, "image")), "is required")
            for number, mount in enumerate(container.get("volumeMounts") or ()):
                if mount["name"] not in volumes:
                    # A Kustomize patch or an admission webhook may yet add it.
                    field = field_path((*_POD, group, index, "volumeMounts", number, "name"))
                    yield Remark("warning", field, f"no volume is called {mount['name']!r}")
