"""`periodicjob convert`."""

import signal
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from periodicjob.cli.migration import yamledit
from periodicjob.cli.migration.atomic_write import WriteError, write_all
from periodicjob.cli.migration.differences import note_differences
from periodicjob.cli.migration.kustomize import patches
from periodicjob.cli.migration.kustomize.kustomization import KustomizationLoader, display_path
from periodicjob.cli.migration.rewrite_text import Converter
from periodicjob.cli.migration.unconvertible import report_wrapped
from periodicjob.cli.reading import yamltext
from periodicjob.cli.reading.files import Finding, FindingReport, file_options, read_texts
from periodicjob.cli.terminal import counted, say
lazy from periodicjob.cli.migration.kustomize.repository import Repository
lazy from periodicjob.cli.migration.kustomize.steps import KustomizeConversion


@click.command()
@file_options
@click.option("-i", "--in-place", is_flag=True, help="Rewrite the files, and print nothing.")
@click.option(
    "--deployed",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    help="A kustomization that you apply, though others use it as a base. May be repeated.",
)
def convert(paths: tuple[str, ...], in_place: bool, deployed: tuple[str, ...]) -> None:
    """Turn CronJobs into PeriodicJobs.

    Other documents, comments and layout stay as they are. With --in-place, Kustomize overlays get
    a last step that changes the kind, once kubectl has shown that they build the same otherwise.
    """
    if in_place and "-" in paths:
        raise click.UsageError("--in-place needs files, not standard input")
    if deployed and not in_place:
        raise click.UsageError("--deployed needs --in-place")
    for folder in deployed:
        if not KustomizationLoader().load(Path(folder)):
            raise click.UsageError(f"--deployed: there is no kustomization in {folder}")
    report = FindingReport()
    converter = Converter(report)
    if not in_place:
        for output in yamledit.joined(_converted(paths, converter, report)):
            click.echo(output.encode(), nl=False)
    elif not _rewrite(paths, deployed, converter, report):
        say("Changed no file.", err=True)
        raise SystemExit(1)
    note_differences(converter.resources, report)
    say(f"Converted {counted(converter.count, 'CronJob')}.", err=True)
    report.exit_if_failed()


def _converted(
    paths: tuple[str, ...], converter: Converter, report: FindingReport
) -> Iterator[str]:
    """Yield the converted text of each file that can be read."""
    loader = KustomizationLoader()
    for file, text in read_texts(paths, report):
        reader = patches.reader_above(Path(file), loader)
        is_patch = reader is not None and not patches.is_resource_of(Path(file), reader)
        count = converter.count
        try:
            converted = converter.file(file, text, is_patch=is_patch)
        except yamltext.YamlError as error:
            report.add(Finding("error", str(error), file, error.line))
            continue
        if reader and converter.count > count:
            message = (
                f"is part of {display_path(reader.source_file)}, which would build differently "
                "with this output; use --in-place, or pipe `kubectl kustomize` into convert"
            )
            report.add(Finding("warning", message, file))
        yield converted


def _rewrite(
    paths: tuple[str, ...], deployed: tuple[str, ...], converter: Converter, report: FindingReport
) -> bool:
    """Convert the files in place. Return False if an error left all of them as they were."""
    # As after Ctrl-C, temporary copies are then removed and files that were written are put back.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(partial(signal.signal, signal.SIGTERM, previous))

    repository = Repository(paths + deployed)
    changes: dict[Path, str] = {}
    # These errors are shown last, since they are no reason to leave the rest unconverted.
    wrapped: list[Finding] = []
    for file, text in read_texts(paths, report, "CronJob|ScheduledJob"):
        real = Path(file).resolve()
        if real in repository.readers:
            report_wrapped(file, text, FindingReport(wrapped.append))
        if real in repository.readers or real in changes:
            continue
        if repository.is_commented_out(real):
            message = "is left as it is, so that it fits the kustomization that comments it out"
            report.add(Finding("warning", message, file))
            continue
        if repository.is_below_a_kustomization(real) and patches.holds_part_of_a_cron_job(text):
            message = "is left as it is: it looks like a patch, but no kustomization lists it"
            report.add(Finding("warning", message, file))
            continue
        try:
            converted = converter.file(file, text)
        except yamltext.YamlError as error:
            report.add(Finding("error", str(error), file, error.line))
            continue
        if converted != text:
            changes[real] = converted

    overlays = KustomizeConversion(repository, deployed, changes, report)
    overlays.run()
    for document in overlays.periodic_jobs:
        converter.add_converted(document)
    if overlays.is_needed and report.counts["error"]:
        return False
    try:
        write_all(changes)
    except WriteError as error:
        report.add(Finding("error", str(error), display_path(error.file)))
        return False
    overlays.summarise()
    for finding in wrapped:
        report.add(finding)
    return True
