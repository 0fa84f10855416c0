"""Under EveryReplica: writing a pod's report to a Lease that it shares with other pods."""

import asyncio
import logging
import operator
from contextlib import suppress

from periodicjob.api import names
from periodicjob.api.timers import SLOWEST_REPORT, replica_key, report_leases
from periodicjob.api.times import SECOND
from periodicjob.kube.errors import ApiError
from periodicjob.kube.kinds import LEASE
from periodicjob.kube.waiting import wait
from periodicjob.runs.reports import replica_annotation
from periodicjob.runs.tally import combine
from periodicjob.timer.context import TimerContext
from periodicjob.timer.run_loop import RunLoop
from periodicjob.timer.term import Term
from periodicjob.timer.throttle import MIN_WRITE_SECONDS, STEADY_SECONDS, ReportThrottle

log = logging.getLogger(__name__)

_REQUEST_LIFE_SECONDS = 61
"""By then the API server has given up on a request."""
_LAST_ATTEMPTS = 3
_LAST_ANSWER_SECONDS = 1.5


class Reporter:
    def __init__(self, ctx: TimerContext, term: Term, run_loop: RunLoop) -> None:
        self._ctx, self._term, self._run_loop = ctx, term, run_loop
        self._hash = int(names.digest(run_loop.report.author), 16)
        self._stored, self._writing = "", asyncio.Lock()
        self._shortest_pause = MIN_WRITE_SECONDS
        """It grows with the pods that share a report Lease, which so gets one write a second."""

    async def run(self) -> None:
        """Keep the stored report up to date, until cancelled."""
        run_loop, time, throttle = self._run_loop, asyncio.get_running_loop().time, ReportThrottle()
        while True:
            steady = throttle.written + max(STEADY_SECONDS, self._shortest_pause)
            urgent = throttle.urgent_write_due(
                run_loop.report, run_loop.rules, self._shortest_pause
            )
            due = min(steady, urgent)
            if due > time():
                await wait(run_loop.report_changed, due - time())
                continue
            throttle.record_write(run_loop.report, run_loop.rules, time())
            pause = MIN_WRITE_SECONDS
            while not await self._write():
                await asyncio.sleep(self._staggered(pause))
                pause = min(2 * pause, max(STEADY_SECONDS, self._shortest_pause))

    async def await_answer(self) -> None:
        """Wait briefly for a write that is under way, or it could land on top of the last one."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_ANSWER_SECONDS), self._writing:
                pass

    async def finish(self) -> None:
        """Write the last report. The operator has no other way to learn of its results."""
        for _ in range(_LAST_ATTEMPTS - 1):
            if await self._write():
                return
            await asyncio.sleep(self._staggered(MIN_WRITE_SECONDS))
        await self._write()

    def _staggered(self, seconds: float) -> float:
        """Shorten a pause by this pod's own share, so that many pods do not write in step."""
        return seconds * (1 - self._hash % 251 / 1000)

    async def _write(self) -> bool:
        """Write the journal, patch the Lease if the report has changed, and return its success."""
        ctx, config, report = self._ctx, self._term.config, self._run_loop.report
        leases = report_leases(config.name, config.report_leases)
        if not leases and report.spread_totals:
            # The operator was rolled back to a release that knows nothing of what it has counted
            # from the report Leases, so it gets a new report with only the results since.
            report.record.totals = combine(operator.sub, report.record.totals, report.spread_totals)
            report.author, report.spread_totals = f"{report.author}+", None
        self._run_loop.save()
        name = leases[self._hash % len(leases)] if leases else names.child_name(config.name)
        text = replica_annotation(report, spread=bool(leases))
        totals = report.record.totals.model_copy()
        if text == self._stored:
            return True
        patch = {"metadata": {"annotations": {replica_key(report): text}}}
        try:
            async with self._writing:
                lease = await ctx.api.patch(LEASE, ctx.namespace, name, patch, metadata_only=True)
        except ApiError as error:
            log.warning("writing Lease %s/%s: %s", ctx.namespace, name, error)
            if error.unsure:
                # It may yet be carried out, over a newer report.
                asyncio.get_running_loop().call_later(_REQUEST_LIFE_SECONDS, self._write_again)
            return False
        self._stored, self._shortest_pause = text, MIN_WRITE_SECONDS
        if leases:
            report.spread_totals = totals
            sharing = len(lease["metadata"]["annotations"])
            self._shortest_pause = self._staggered(min(sharing, SLOWEST_REPORT / SECOND))
        return True

    def _write_again(self) -> None:
        """Make the next write patch the Lease even if the report has not changed."""
        self._stored = ""
