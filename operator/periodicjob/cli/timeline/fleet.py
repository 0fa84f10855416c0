"""Sorting documents into those that a timeline counts, those left out, and the invalid ones."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from periodicjob.api import names
from periodicjob.api.parse import closest
from periodicjob.api.spec import Engine
from periodicjob.cli.reading import cronjob
from periodicjob.cli.reading.files import Document, Finding, FindingReport, print_finding
from periodicjob.cli.reading.resources import PlannedResource, is_periodic_job
from periodicjob.cli.terminal import CommandError, counted, progress, some_of
from periodicjob.cli.timeline.cronjob_timing import CronJobTiming
from periodicjob.cli.timeline.validation import read_cron_job, read_periodic_job
from periodicjob.schedule.cron import split_zone
from periodicjob.schedule.timetable import Timetable

PLAIN_CRON_JOB = "plain CronJob"
"""What is shown as the engine of a CronJob that belongs to no PeriodicJob."""
FILTERS = ("namespace", "schedule", "engine")
"""The attributes of a FleetEntry that --filter chooses by."""


@dataclass(frozen=True, slots=True)
class FleetEntry:
    """A PeriodicJob or a plain CronJob whose runs are counted."""

    resource: PlannedResource
    """For a plain CronJob, the PeriodicJob that it converts to."""
    timing: Timetable | CronJobTiming
    schedule: str
    """The schedule in words, without a jitter's delay, so that like resources are grouped."""
    file: str
    line: int
    """The line of `spec`."""
    has_namespace: bool

    @property
    def is_cron_job(self) -> bool:
        return isinstance(self.timing, CronJobTiming)

    @property
    def namespace(self) -> str:
        return self.resource.identity.namespace

    @property
    def engine(self) -> str:
        return PLAIN_CRON_JOB if self.is_cron_job else self.resource.plan.engine

    @property
    def title(self) -> str:
        return self.resource.title


def place(file: str, line: int) -> str:
    return f"{file}:{line}" if line else file


class Fleet:
    """The resources that a timeline counts, those that it leaves out, and the errors found."""

    def __init__(self, now: int, seed: str, *, cronjobs: bool, in_pod: bool) -> None:
        self.now, self.seed = now, seed
        self._cronjobs, self._in_pod = cronjobs, in_pod
        self.entries: list[FleetEntry] = []
        self.left_out: list[tuple[str, str]] = []
        """The title of each valid resource that is not counted, with the reason."""
        self.errors: list[Finding] = []
        self.report = FindingReport(self._record)
        self._filters = ""

    def _record(self, finding: Finding) -> None:
        print_finding(finding)
        if finding.severity == "error":
            self.errors.append(finding)

    def read(self, documents: Iterable[Document]) -> None:
        for document in progress(documents, "Reading"):
            if is_periodic_job(document):
                if resource := read_periodic_job(document, self.report, self.now, self.seed):
                    self._add(document, resource, resource.plan.timetable)
            elif cronjob.is_cron_job(document):
                if cronjob.controller_of(document.data).get("kind") == names.KIND:
                    continue  # Its runs are counted as the PeriodicJob's.
                if not self._cronjobs:
                    why = "of kind CronJob (--cronjobs counts them)"
                    self.left_out.append((document.title, why))
                elif found := read_cron_job(document, self.report, self.now, self.seed):
                    self._add(document, *found)

    def _add(
        self, document: Document, resource: PlannedResource, timing: Timetable | CronJobTiming
    ) -> None:
        if why := self._why_left_out(resource):
            self.left_out.append((resource.title, why))
            return
        timetable = resource.plan.timetable
        if isinstance(timing, CronJobTiming) and timetable.rule.interval:
            _, schedule = split_zone(resource.spec.schedule or "")
        else:
            schedule = replace(timetable, stable_delay=0).summary
        line, has_namespace = document.line("spec"), bool(document.metadata.get("namespace"))
        self.entries.append(
            FleetEntry(resource, timing, schedule, document.file, line, has_namespace)
        )

    def _why_left_out(self, resource: PlannedResource) -> str | None:
        if resource.spec.suspend:
            return "under suspension"
        if resource.plan.timetable.rule.is_manual:
            return "with @manual, which has no slots"
        if resource.spec.after_finish is not None:
            return "with afterFinish, whose times can't be foreseen"
        if resource.plan.engine is Engine.IN_POD and not self._in_pod:
            return "whose runs start no pod (--in-pod counts them)"
        return None

    def keep_only(self, filters: Mapping[str, Sequence[str]]) -> None:
        """Drop the entries that lack, for some key, exactly one of its values."""
        for key, values in filters.items():
            choices = sorted({str(getattr(entry, key)) for entry in self.entries})
            for value in values:
                if value not in choices:
                    guess = closest(value, choices)
                    offered = some_of([repr(each) for each in ([guess] if guess else choices)], 10)
                    advice = f"; choose from {offered}" if choices else ""
                    raise CommandError(f"--filter: nothing counted has the {key} {value!r}{advice}")
        self.entries = [
            entry
            for entry in self.entries
            if all(getattr(entry, key) in values for key, values in filters.items())
        ]
        self._filters = "; ".join(f"{key} {' or '.join(each)}" for key, each in filters.items())

    @property
    def notes(self) -> list[str]:
        """Return what the reader must know about the figures, such as what was left out."""
        notes = [f"Only: {self._filters}."] if self._filters else []
        if self.errors:
            files = {each.file for each in self.errors if not each.resource}
            resources = {(each.file, each.resource) for each in self.errors if each.resource}
            invalid = counted(len(files) + len(resources), "invalid manifest")
            notes.append(f"Left out: {invalid}.")
        for why, count in Counter(why for _, why in self.left_out).items():
            notes.append(f"Left out: {counted(count, 'resource')} {why}.")
        copies = Counter((entry.title, entry.is_cron_job) for entry in self.entries)
        if repeated := [title for (title, _), count in copies.items() if count > 1]:
            notes.append(f"Defined more than once, and counted each time: {some_of(repeated, 3)}.")
        if not (self._cronjobs or self.entries or notes):
            notes.append("Found no PeriodicJob; --cronjobs counts plain CronJobs.")
        if specs := [entry.resource.spec for entry in self.entries if entry.is_cron_job]:
            note = f"Counted: {counted(len(specs), PLAIN_CRON_JOB)}, as Kubernetes runs them"
            zoneless = sum(
                not (spec.time_zone or split_zone(spec.schedule or "")[0]) for spec in specs
            )
            assumed = f"; UTC is assumed for the {zoneless:,} without a timeZone"
            notes.append(f"{note}{assumed if zoneless else ''}.")
        return notes
