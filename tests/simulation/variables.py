"""Whether each attempt is told the right things."""

import json

from periodicjob.api.times import format_time, parse_time
from simulation.audit import NOTICE, PUNCTUAL

_UNCHECKED = ("PERIODICJOB_NAME", "PERIODICJOB_FENCE")


def variables_of(pod):
    """Return a pod's variables as the kubelet gives them, which expands `$(NAME)`."""
    variables = {}
    for each in pod["spec"]["containers"][0]["env"]:
        parts = each.get("value", "").split("$$")
        for name, value in variables.items():
            parts = [part.replace(f"$({name})", value) for part in parts]
        variables[each["name"]] = "$".join(parts)
    return variables


def check_variables(resource, new, earlier, request):
    require, given = resource.sim.loop.require, dict(new.variables)
    source = json.loads(given.pop("PERIODICJOB_SOURCE", "null"))
    told = request and request.status.get("origin", {}).get("source")
    require(source == told, "variables", f"{new.name} has the source {source}")
    ids = {each.variables.get("PERIODICJOB_RUN_ID") for each in (*earlier, new)}
    require(len(ids) == 1, "variables", f"{new.name} has another id than an earlier attempt")
    for name in (*_UNCHECKED, "PERIODICJOB_RUN_ID"):
        given.pop(name, None)
    if "LAST_SUCCESS" in given:
        last, given["LAST_SUCCESS"] = given["LAST_SUCCESS"], ...
        true = _is_last_success(resource, new, parse_time(last) if last else None)
        require(true, "variables", f"{new.name} has the last success {last or None}")
    # An attempt follows the spec of its own time, unless a fault has kept an edit from it.
    since = new.start - PUNCTUAL
    eras = resource.eras.at(0 if resource.touched(since, new.start) else since, new.start + 1)
    fits = any(given == _expected(era, new, request) for era in eras)
    require(fits or not eras, "variables", f"{new.name} has {given}")


def _expected(era, new, request):
    spec, asked = era.spec, request.spec.get("parameters", {}) if request else {}
    expected = {name: asked.get(name, default) for name, default in spec.parameters.items()}
    if spec.retry or new.attempt > 1:
        expected["PERIODICJOB_ATTEMPT"] = str(new.attempt)
    if spec.scheduled_time_env:
        expected[spec.scheduled_time_env] = format_time(new.key.slot)
    if spec.previous_time_env:
        previous = era.slot_before(new.key.slot)
        expected[spec.previous_time_env] = format_time(previous) if previous else ""
    if spec.last_success_env:
        expected[spec.last_success_env] = ...
    return expected


def _is_last_success(resource, new, given):
    """Whether a run for that time has succeeded, and no run for a later time had before."""
    successes = [each for each in resource.audit.started if each.ended_well]
    if given is not None and all(each.key.slot != given for each in successes):
        return False
    overlaps = any(era.may_overlap() for era in resource.eras.at(new.start - PUNCTUAL, new.start))
    return not any(
        each.key.slot > (given or 0)
        and (each.key.request is None or each.key.slot <= each.end)
        and each.key.pod == new.key.pod
        and each.has_succeeded_in_peace()
        and each.end < new.start - NOTICE * overlaps
        and not resource.accounts.has_result(each.key, "Replaced")
        and each.key not in resource.losses.deleted_by_hand
        and not (
            resource.touched(new.start - PUNCTUAL, new.start) and overlaps
            if resource.accounts.has_result(each.key, "Succeeded")
            else resource.touched(each.start, new.start)
        )
        for each in successes
    )
