"""Checking and planning the PeriodicJobs in documents, with the operator's own code."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from periodicjob.api import names
from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.parse import MAX_PROBLEMS, parse_spec, wrong_type
from periodicjob.api.resource import Identity
from periodicjob.api.spec import Engine, Spec
from periodicjob.api.spelling import correct_spelling
from periodicjob.api.times import parse_time
from periodicjob.cli.reading import variables
from periodicjob.cli.reading.fields import value_at
from periodicjob.cli.reading.files import Document, FindingReport, Severity, documents
from periodicjob.cli.reading.job_template import Remark, check_template
from periodicjob.cli.terminal import CommandError, progress
from periodicjob.manifests.plan import Plan, make_plan
from periodicjob.manifests.run_checks import recovery_mistakes
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import initial_state, next_slot

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME_RULES = {
    "name": (253, re.compile(rf"{_LABEL}(\.{_LABEL})*"), "lower-case letters, digits, - and ."),
    "namespace": (63, re.compile(_LABEL), "lower-case letters, digits and -"),
}
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_NOT_SUBSTITUTED = "holds the variable {}; substitute it first, as with envsubst"


@dataclass(frozen=True, slots=True)
class PlannedResource:
    """A valid PeriodicJob, with the timetable and engine that the operator would give it."""

    identity: Identity
    spec: Spec
    plan: Plan

    @property
    def title(self) -> str:
        return f"{self.identity.namespace}/{self.identity.name}"

    @property
    def rules(self) -> Rules:
        return Rules(self.spec, self.identity, self.plan.timetable, self.plan.engine)

    def warnings(self, now: int) -> list[Problem]:
        """Return what is valid, and probably not what the author meant."""
        return [*self.plan.timetable.warnings(now), *recovery_mistakes(self.rules)]

    def upcoming(self, now: int) -> Iterator[tuple[int, int]]:
        """Yield the slot and due time of each run that can be foreseen, ignoring `suspend`."""
        timetable, since = self.plan.timetable, max(now, self.identity.created)
        if self.spec.after_finish is None:
            yield from timetable.upcoming(since)
        elif since == self.identity.created:
            state = initial_state(self.rules, since)
            if (slot := next_slot(state, self.rules)) is not None:
                yield slot, slot + timetable.delay(slot)


def is_periodic_job(document: Document) -> bool:
    """Return whether this is our PeriodicJob, even with a mistyped kind or apiVersion."""
    return _own_kind(document) == names.KIND


def is_request(document: Document) -> bool:
    """Return whether this is our PeriodicJobRun, even with a mistyped kind or apiVersion."""
    return _own_kind(document) == names.RUN_KIND


def _own_kind(document: Document) -> str | None:
    group = str(document.data.get("apiVersion", "")).rpartition("/")[0]
    kind = str(document.data.get("kind", "")).lower()
    exact = next((each for each in (names.KIND, names.RUN_KIND) if each.lower() == kind), None)
    if group != names.GROUP:
        return exact if "." not in group or group.startswith("periodicjob") else None
    if exact or kind.endswith("list"):
        return exact
    return names.RUN_KIND if value_at(document.data, ("spec", "periodicJob")) else names.KIND


def periodic_jobs(paths: Iterable[str], report: FindingReport) -> Iterator[Document]:
    found = filter(is_periodic_job, documents(paths, report, names.KIND))
    return progress(found, "Reading PeriodicJobs")


def plan_all(
    paths: Iterable[str], report: FindingReport, now: int, seed: str
) -> Iterator[tuple[Document, PlannedResource]]:
    """Yield each valid PeriodicJob, and report the others. Raise if the files have none at all."""
    empty = True
    for document in periodic_jobs(paths, report):
        empty = False
        if resource := plan_resource(document, report, now, seed):
            yield document, resource
    if empty and not report.counts["error"]:
        raise CommandError(
            "found no PeriodicJob; for CronJobs, pipe `periodicjob convert` into this"
        )


def plan_resource(
    document: Document, report: FindingReport, now: int, seed: str
) -> PlannedResource | None:
    """Return the plan, or report errors if the API server or the operator would refuse it."""
    resource, problems = _plan(document, now, seed)
    for field, message in problems:
        if variable := variables.variable_at(document.data, field):
            message = _NOT_SUBSTITUTED.format(variable)
        report.about(document, "error", field, message)
    return None if problems else resource


def _plan(document: Document, now: int, seed: str) -> tuple[PlannedResource | None, list[Problem]]:
    """Return the resource, if at least its spec is valid, and all that is wrong with it."""
    problems = list(islice(check_envelope(document), MAX_PROBLEMS))
    metadata, resource = document.metadata, None
    try:
        created = parse_time(stamp) if (stamp := metadata.get("creationTimestamp")) else now
    except ValueError as error:
        created = now
        problems.append(Problem("metadata.creationTimestamp", str(error)))
    name = metadata.get("name") or metadata.get("generateName")
    identity = Identity(str(metadata.get("namespace") or "default"), str(name), created)
    try:
        spec = parse_spec(document.data.get("spec"))
        resource = PlannedResource(
            identity, spec, make_plan(spec, identity, max(now, created), seed)
        )
    except SpecError as error:
        problems += error.problems
    return resource, problems


def check_resource(
    document: Document,
    report: FindingReport,
    now: int,
    seed: str = "",
    variables_are: Severity = "error",
) -> PlannedResource | None:
    """Do as `plan_resource` does, and also look inside the template and for likely mistakes.

    A value that fails a check while it holds a variable is reported as `variables_are` says.
    The rest is checked with a stand-in for that value, which the result then has too.
    """
    data, skipped = document.data, dict[str, str]()
    while True:
        resource, remarks = _examine(replace(document, data=data), now, seed)
        found = {
            remark.field: variable
            for remark in remarks
            if remark.field not in skipped
            and (variable := variables.variable_at(data, remark.field))
        }
        if not found:
            break
        skipped |= found
        data = variables.with_stand_ins(data, found)

    remarks = [remark for remark in remarks if not variables.is_within(remark.field, skipped)]
    failed = any(remark.severity == "error" for remark in remarks)
    extent = "" if resource or failed else ", nor was the rest of the spec"
    for field, variable in skipped.items():
        message = f"holds the variable {variable}, so it was not checked{extent}"
        if variables_are == "error":
            failed, message = True, _NOT_SUBSTITUTED.format(variable)
        report.about(document, variables_are, field, message)
    for remark in remarks:
        report.about(document, *remark)
    return None if failed else resource


def _examine(
    document: Document, now: int, seed: str
) -> tuple[PlannedResource | None, list[Remark]]:
    """Return the resource, if at least its spec is valid, and all that there is to say of it."""
    resource, problems = _plan(document, now, seed)
    remarks = [Remark("error", *problem) for problem in problems]
    spec = document.data.get("spec")
    if isinstance(spec, dict) and isinstance(template := spec.get("jobTemplate"), dict):
        as_job = "inPod" not in spec and spec.get("engine") != Engine.IN_POD
        remarks += check_template(template, as_job=as_job)
    if resource:
        remarks += (Remark("warning", *each) for each in resource.warnings(now))
    return resource, remarks


def report_schedule_warnings(
    document: Document, resource: PlannedResource, report: FindingReport, now: int
) -> None:
    for problem in resource.warnings(now):
        report.about(document, "warning", *problem)


def check_envelope(document: Document) -> Iterator[Problem]:
    """Yield what is wrong with one of our resources outside its spec."""
    data, metadata = document.data, document.metadata
    for key, wanted in (("apiVersion", names.API_VERSION), ("kind", _own_kind(document))):
        if data.get(key) != wanted:
            yield Problem(key, f"write {wanted}")
    for key in data:
        if key not in _TOP_LEVEL:
            guess = correct_spelling(key, _TOP_LEVEL)
            advice = f"write {guess}" if guess else "indent it under spec or metadata"
            yield Problem(key, f"unknown field; {advice}")
    if not (metadata.get("name") or metadata.get("generateName")):
        yield Problem("metadata.name", "is required")
    for key, (limit, pattern, letters) in _NAME_RULES.items():
        if value := metadata.get(key):
            if not isinstance(value, str):
                yield Problem(f"metadata.{key}", wrong_type(value, "text"))
            elif len(value) > limit or not pattern.fullmatch(value):
                yield Problem(
                    f"metadata.{key}",
                    f"write up to {limit} {letters}, with a letter or digit at each end",
                )
    for key in ("labels", "annotations"):
        entries = metadata.get(key) or {}
        if not isinstance(entries, dict):
            yield Problem(f"metadata.{key}", wrong_type(entries, "a mapping of fields"))
            continue
        for name, value in entries.items():
            if not isinstance(value, str | None):
                yield Problem(f"metadata.{key}.{name}", wrong_type(value, "text"))
