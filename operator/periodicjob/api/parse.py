"""From what a user wrote to a valid spec, or to errors that say what to write instead."""

import json
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from periodicjob.api import names
from periodicjob.api.base import Input
from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.request import RequestSpec
from periodicjob.api.spec import Spec
from periodicjob.api.spelling import correct_spelling

Location = Sequence[str | int]

MAX_PROBLEMS = 100
"""How many problems one check reports for one resource."""

# Kubernetes drops a null, which for these two would quietly mean something else.
_MISLEADING_NULLS = {
    "alignTo": "null means the default, Clock; for no alignment write None",
    "inPod": "is empty, so Kubernetes would drop it; write inPod: {}",
}

_OTHER_SCHEDULERS_WORDS = {
    "cron": "schedule",
    "interval": "every",
    "period": "every",
    "tz": "timeZone",
    "zone": "timeZone",
    "paused": "suspend",
    "suspended": "suspend",
    "params": "parameters",
    "attempts": "limit",
    "maxattempts": "limit",
    "job": "periodicJob",
    "name": "periodicJob",
    "target": "periodicJob",
    "start": "from",
    "end": "to",
}

_FIELDS_OF_THE_TEMPLATE = {
    "jobTemplate.spec": (
        "activeDeadlineSeconds",
        "backoffLimit",
        "completions",
        "parallelism",
        "template",
        "ttlSecondsAfterFinished",
    ),
    "jobTemplate.spec.template.spec": (
        "containers",
        "imagePullSecrets",
        "nodeSelector",
        "restartPolicy",
        "serviceAccountName",
        "volumes",
    ),
}

_LONGER_FORMS = {
    "Mon": ("monday",),
    "Tue": ("tuesday", "tues"),
    "Wed": ("wednesday",),
    "Thu": ("thursday", "thurs", "thur"),
    "Fri": ("friday",),
    "Sat": ("saturday",),
    "Sun": ("sunday",),
    "Minute": ("minutely",),
    "Hour": ("hourly",),
    "Day": ("daily",),
    "Week": ("weekly",),
}

_KINDS = {
    "string_type": "text",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list",
    "model_type": "a mapping of fields",
    "dict_type": "a mapping of fields",
}

_LIMITS = {
    "greater_than_equal": "is too small; write {ge} or more",
    "less_than_equal": "is too large; write {le} or less",
    "string_too_long": "is too long; the limit is {max_length} characters",
    "too_long": "has {actual_length} entries; the limit is {max_length}",
    "string_too_short": "is empty; write a value",
    "too_short": "is empty; write at least one entry",
    "missing": "is required",
}

# These never quote the value: headers and URLs hold secrets, and messages reach status.
_PATTERNS = {
    "hours": 'write a range of 24-hour times, like "09:30-16:00"',
    "dates": 'write year-month-day or month-day, like "2027-04-02" or "12-25"',
    "url": "write an address that starts with http:// or https:// and has no spaces",
    "name": "write a header name, without spaces or a colon, like Content-Type",
    "value": "write it on one line; in YAML, >- or |- drops the last line break",
    "scheduledTimeEnv": "write the name of a variable, like SCHEDULED_TIME",
    "previousTimeEnv": "write the name of a variable, like PREVIOUS_TIME",
    "lastSuccessEnv": "write the name of a variable, like LAST_SUCCESS",
    **dict.fromkeys(
        ("periodicJob", "onSuccess", "onFailure"),
        "write the name of a PeriodicJob in the same namespace: lower-case letters, digits and "
        "dashes, with no namespace or kind in front",
    ),
}

_EXAMPLES = {
    "retry": "retry: {limit: 5}",
    "parameters": 'parameters: {DRY_RUN: "false"}',
}


def parse_spec(raw: object) -> Spec:
    """Return the spec of a PeriodicJob, or raise a SpecError with all that is wrong with it."""
    fields = raw if isinstance(raw, dict) else {}
    nulls = [
        Problem(f"spec.{field}", advice)
        for field, advice in _MISLEADING_NULLS.items()
        if field in fields and fields[field] is None
    ]
    return _parse(Spec, raw, nulls)


def parse_request(raw: object) -> RequestSpec:
    """Return the spec of a PeriodicJobRun, or raise a SpecError with all that is wrong with it."""
    return _parse(RequestSpec, raw, [])


def _parse[Root: (Spec, RequestSpec)](
    root: type[Root], raw: object, problems: list[Problem]
) -> Root:
    problems = [*problems, *_null_parameters(raw)]
    try:
        spec = root.model_validate(_without_nulls(raw))
    except ValidationError as error:
        problems += _explain_all(error, root, raw)
    if problems:
        raise SpecError(problems[0].field, problems[0].message, *problems[1:MAX_PROBLEMS])
    return spec


def _explain_all(error: ValidationError, root: type[Input], raw: object) -> list[Problem]:
    return [
        Problem(field_path(["spec", *_location(each)]), _explain(each, root, raw))
        for each in error.errors(include_url=False)[:MAX_PROBLEMS]
    ]


def _null_parameters(raw: object) -> list[Problem]:
    parameters = raw.get("parameters") if isinstance(raw, dict) else None
    advice = 'is empty, so Kubernetes would drop it; for an empty value write ""'
    return [
        Problem(field_path(["spec", "parameters", str(name)]), advice)
        for name, value in (parameters.items() if isinstance(parameters, dict) else ())
        if value is None
    ]


def _location(error: ErrorDetails) -> Location:
    """Return where an error is. Pydantic puts one in a mapping's key under a step of its own."""
    *parents, last = error["loc"] or [""]
    return [*parents[:-1], str(parents[-1])] if last == "[key]" and parents else error["loc"]


def field_path(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in location)
    return "".join(steps).removeprefix(".")


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is most like a word, to ask about. It may mean something else."""
    folded = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:80].lower(), folded, n=1, cutoff=0.72)
    return folded[matches[0]] if matches else None


def wrong_type(value: object, wanted: str) -> str:
    """Return advice for a value of the wrong type. `wanted` is one of the phrases in _KINDS."""
    if isinstance(value, dict | list):
        return f"must be {wanted}, not a {'list' if isinstance(value, list) else 'mapping'}"
    if value is None:
        return f"is empty; write {wanted}"
    if wanted == "text":
        kind = json.dumps(value) if isinstance(value, bool) else "a number"
        return f"must be text, but YAML reads it as {kind}; put it in quotes"
    if wanted == "a list":
        return "must be a list; put it in brackets, with commas between the entries"
    text = str(value).strip().lower()
    if wanted == "a whole number" and re.fullmatch(r"0[0-9]{1,18}", text):
        return f"must be {wanted}, not text; drop the quotes, and the leading 0 unless it is octal"
    if (wanted == "a whole number" and re.fullmatch(r"-?[0-9]{1,18}", text)) or (
        wanted == "true or false" and text in ("true", "false")
    ):
        return f"must be {wanted}, not text; write {text} without quotes"
    return f"must be {wanted}"


def _without_nulls(value: Any) -> Any:
    """Return the value without nulls, as the API server stores it. A jobTemplate keeps its own."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key == "jobTemplate" else _without_nulls(item)
        for key, item in value.items()
        if item is not None
    }


def _explain(error: ErrorDetails, root: type[Input], raw: object) -> str:
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "extra_forbidden":
        return _unknown_field(error["loc"], root, raw)
    if kind in ("enum", "literal_error"):
        return _unknown_choice(value, re.findall(r"'(\w+)'", context["expected"]))
    if kind in ("model_type", "dict_type") and (example := _EXAMPLES.get(field_path(error["loc"]))):
        return f"{wrong_type(value, _KINDS[kind])}; write it like {example}"
    if kind in _KINDS:
        return wrong_type(value, _KINDS[kind])
    if kind in _LIMITS:
        return _LIMITS[kind].format_map(context)
    if kind == "string_pattern_mismatch":
        field = next(step for step in reversed(error["loc"]) if isinstance(step, str))
        return _PATTERNS.get(field, error["msg"])
    return error["msg"]


def _unknown_choice(value: object, choices: list[str]) -> str:
    word = str(value)[:40]
    spelt_out = (each for each in choices if word.lower() in _LONGER_FORMS.get(each, ()))
    if guess := next(spelt_out, None) or correct_spelling(word, choices):
        return f"{word!r} is not a choice; write {guess}"
    return f"{word!r} is not a choice; write one of {', '.join(choices)}"


def _unknown_field(location: Location, root: type[Input], raw: Any) -> str:
    """Say where the field belongs or how it is spelt, but never offer another feature for it."""
    *parents, name = location
    name = str(name)
    model = root
    for parent in parents:
        raw = raw[parent]
        if isinstance(parent, str):
            model = _fields(model)[parent] or model
    fields = _fields(model)
    if name in _fields(Spec):
        if root is RequestSpec:
            return f"unknown field here; only the {names.KIND} can set it"
        return "unknown field here; move it directly under spec"
    for place, inner_names in _FIELDS_OF_THE_TEMPLATE.items():
        if name in inner_names and root is Spec:
            return f"unknown field here; move it under {place}"
    guess = _OTHER_SCHEDULERS_WORDS.get(name.lower())
    if guess := guess if guess in fields else correct_spelling(name, fields):
        return f"unknown field; write {guess}"
    # Adding the parent would turn on a feature: `timeout` is no reason to make HTTP calls.
    places = [
        key for key, inner in fields.items() if inner and name in _fields(inner) and key in raw
    ]
    if places:
        return f"unknown field here; move it under {' or '.join(places)}"
    if model is Spec:
        return "unknown field; `kubectl explain periodicjob.spec` lists them"
    return f"unknown field; the fields here are {', '.join(fields)}"


def _fields(model: type[Input]) -> dict[str, type[Input] | None]:
    """Return each field as users spell it, with the model inside it if there is one."""
    return {
        field.alias or name: _model_in(field.annotation)
        for name, field in model.model_fields.items()
    }


def _model_in(annotation: object) -> type[Input] | None:
    if isinstance(annotation, type) and issubclass(annotation, Input):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
