"""How often a timer writes its report."""

import math

from periodicjob.api.timers import Report
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import is_paused, retrying_runs

STEADY_SECONDS = 5.0
"""The time between writes while nothing changes but the counts."""
MIN_WRITE_SECONDS = 1.0
"""The least time between writes while results keep changing."""


def _results(report: Report, rules: Rules) -> object:
    """Return a value that changes when runs begin to end differently, or one is Lost.

    It also changes with a pause, and when a run begins or ends a wait between attempts.
    """
    record, last = report.record, report.record.last_run
    retrying = record.retries, len(retrying_runs(report.position))
    paused = is_paused(report.position, rules)
    return last and (last.result, last.reason), record.totals.lost, retrying, paused


def _newest_outcome(report: Report) -> int:
    return report.outcomes[-1].serial if report.outcomes else 0


def _applied_config(report: Report) -> object:
    """Return a value that changes when the timer acts on an edit, a request or a hand-over."""
    position = report.position
    unfinished = (*position.waiting, *report.record.active)
    requested = [(run.id, run.result, run.attempt) for run in unfinished if run.is_requested]
    return report.spec_since, position.suspended, report.last_trigger, requested, report.retired


class ReportThrottle:
    """Remembers what was last written, and when, in the event loop's seconds."""

    def __init__(self) -> None:
        self.written = -math.inf
        self._results: object = None
        self._results_written = -math.inf
        self._outcome = 0
        self._applied: object = None

    def record_write(self, report: Report, rules: Rules, time: float) -> None:
        self.written, self._applied = time, _applied_config(report)
        if self._has_new_results(report, rules):
            self._results, self._results_written = _results(report, rules), time
            self._outcome = max(self._outcome, _newest_outcome(report))

    def urgent_write_due(
        self, report: Report, rules: Rules, min_seconds: float = MIN_WRITE_SECONDS
    ) -> float:
        """Return when to write a change that can't wait for a steady write; infinity for none."""
        if _applied_config(report) != self._applied:
            return -math.inf
        if self._has_new_results(report, rules):
            return self._results_written + min_seconds
        return math.inf

    def _has_new_results(self, report: Report, rules: Rules) -> bool:
        return _results(report, rules) != self._results or _newest_outcome(report) > self._outcome
