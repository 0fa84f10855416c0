"""Checking what names a PeriodicJob, against the PeriodicJobs in the same files."""

from collections import defaultdict
from dataclasses import replace

from periodicjob.api.errors import Problem, SpecError
from periodicjob.api.parse import closest, parse_request, parse_spec
from periodicjob.api.request import RequestSpec
from periodicjob.api.resource import Identity
from periodicjob.api.spec import Engine, Policy
from periodicjob.api.times import format_time
from periodicjob.cli.reading import variables
from periodicjob.cli.reading.files import Document, Finding, FindingReport
from periodicjob.cli.reading.resources import PlannedResource, check_envelope
from periodicjob.runs.requests import check_request
from periodicjob.runs.rules import Rules
from periodicjob.schedule.timetable import Timetable

_MOST_COMPARED = 500
"""With more names than this in a namespace, none is suggested: that would take too long."""


class ReferenceChecker:
    """This collects resources as they are read, and then checks follow-ups and requests."""

    def __init__(self, report: FindingReport, now: int) -> None:
        self._report, self._now = report, now
        self._targets: defaultdict[str, dict[str, list[Rules]]] = defaultdict(dict)
        """By namespace and name, the valid definitions. Overlays may well have several."""
        self._follow_ups: list[tuple[str, str, Finding]] = []
        self.requests: list[Document] = []

    def add_periodic_job(self, document: Document, resource: PlannedResource | None) -> None:
        namespace, _, name = document.title.partition("/")
        definitions = self._targets[namespace].setdefault(name, [])
        if not resource:
            return
        spec = resource.spec.model_copy(update={"job_template": None})  # The bulk of a fleet.
        definitions.append(replace(resource.rules, spec=spec))
        for key, targets in (("onSuccess", spec.on_success), ("onFailure", spec.on_failure)):
            for index, target in enumerate(targets):
                field = f"spec.{key}[{index}]"
                if target == name:
                    text = "names this PeriodicJob itself, which is never asked again in a chain"
                    advice = "use retry" if key == "onFailure" else "use afterFinish"
                    self._report.about(document, "warning", field, f"{text}; {advice}")
                elif not variables.variable_at(document.data, field):
                    where = document.file, document.line(field), document.title, field
                    self._follow_ups.append((namespace, target, Finding("warning", "", *where)))

    def check(self) -> None:
        """Report the follow-ups that name no PeriodicJob, and all that is wrong with requests."""
        for namespace, target, finding in self._follow_ups:
            if target not in (known := self._targets[namespace]):
                guess = closest(target, known) if len(known) <= _MOST_COMPARED else None
                advice = f"did you mean {guess}?" if guess else "make sure that the cluster has it"
                message = f"{target} is not a PeriodicJob of this namespace in these files"
                self._report.add(replace(finding, message=f"{message}; {advice}"))
        for document in self.requests:
            for field, message in (*check_envelope(document), *self._problems_of(document)):
                if variable := variables.variable_at(document.data, field):
                    text = f"holds the variable {variable}, so it was not checked"
                    self._report.about(document, "warning", field, text)
                else:
                    self._report.about(document, "error", field, message)

    def _problems_of(self, document: Document) -> list[Problem]:
        try:
            request = parse_request(document.data.get("spec"))
        except SpecError as error:
            return list(error.problems)
        namespace = document.title.partition("/")[0]
        targets = self._targets[namespace].get(request.periodic_job) or [_any_target(request)]
        return min((list(check_request(request, each, self._now)) for each in targets), key=len)


def _any_target(request: RequestSpec) -> Rules:
    """Return rules that fit the request, so that only what is wrong for every target shows."""
    fields = {"at": format_time(request.from_ or 0), "concurrencyPolicy": Policy.ALLOW}
    spec = parse_spec(fields | {"parameters": request.parameters})
    identity = Identity("", request.periodic_job, 0)
    return Rules(spec, identity, Timetable.of(spec, identity), Engine.OPERATOR)
