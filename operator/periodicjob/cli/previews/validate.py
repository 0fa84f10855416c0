"""`periodicjob validate`."""

from dataclasses import asdict

import click

from periodicjob.api import names
from periodicjob.cli.options import from_option, output_option, seed_option
from periodicjob.cli.previews.references import ReferenceChecker
from periodicjob.cli.reading import yamltext
from periodicjob.cli.reading.files import Document, Finding, FindingReport, documents, file_options
from periodicjob.cli.reading.resources import check_resource, is_periodic_job, is_request
from periodicjob.cli.terminal import counted, progress, say, say_json


@click.command()
@file_options
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@from_option
@seed_option
@output_option
def validate(paths: tuple[str, ...], strict: bool, now: int, seed: str, output: str) -> None:
    """Report every error, with its file, resource and field."""
    findings: list[Finding] = []
    report = FindingReport(findings.append) if output == "json" else FindingReport()
    first_lines: dict[tuple[str, str, bool], int] = {}
    total, references = 0, ReferenceChecker(report, now)
    for document in progress(documents(paths, report, names.KIND), "Reading"):
        if is_periodic_job(document):
            total += 1
            resource = check_resource(document, report, now, seed, variables_are="warning")
            references.add_periodic_job(document, resource)
        elif is_request(document):
            references.requests.append(document)
        else:
            continue
        _warn_of_repeated_keys(document, report)
        # Only within a file: overlays for several clusters rightly repeat a name.
        key = document.file, document.title, is_request(document)
        if key in first_lines and document.metadata.get("name"):
            message = f"is also defined at line {first_lines[key]}, and the last one wins"
            report.about(document, "warning", "metadata.name", message)
        first_lines.setdefault(key, document.line("metadata.name"))
    references.check()

    errors, warnings = report.counts["error"], report.counts["warning"]
    if output == "json":
        say_json([asdict(finding) for finding in findings])
    else:
        tally = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}"
        requests = len(references.requests)
        also = f" and {counted(requests, names.RUN_KIND)}" if requests else ""
        say(f"Checked {counted(total, names.KIND)}{also}: {tally}.")
    if errors or (strict and warnings):
        raise SystemExit(1)


def _warn_of_repeated_keys(document: Document, report: FindingReport) -> None:
    assert document.node
    for key in yamltext.repeated_keys(document.node):
        report.about(document, "warning", key, "is written twice; is a --- missing above it?")
    if spec := yamltext.entry(document.node, "spec"):
        for key in yamltext.repeated_keys(spec[1]):
            report.about(document, "warning", f"spec.{key}", "is written twice; the last one wins")
