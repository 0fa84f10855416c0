"""Noticing timers that do not report, and naming the likely cause.

A leader renews its Lease every few seconds. Under EveryReplica an idle timer writes nothing, so
it is silent only once it owes a report: its first, or one on a slot, an edit or a request.
"""

from collections.abc import Iterator
from typing import NamedTuple

from periodicjob.api.base import Json
from periodicjob.api.ledger import Timers
from periodicjob.api.spec import Sidecar
from periodicjob.api.status import clip
from periodicjob.api.timers import SLOWEST_REPORT
from periodicjob.api.times import MINUTE, SECOND
from periodicjob.controller.cache.views import LeaseView
from periodicjob.controller.causes import NO_SIDECAR, PROGRESSING, Cause
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.inpod.config import in_pod_settings
from periodicjob.controller.engines.inpod.leases import TimerLeases
from periodicjob.controller.engines.inpod.pods import (
    SidecarState,
    find_sidecars,
    started_timer_pods,
)
from periodicjob.controller.engines.inpod.reports import POD_CHECK_INTERVAL
from periodicjob.controller.engines.inpod.stopwatch import Stopwatch
from periodicjob.controller.resource.children import Children
from periodicjob.controller.resource.state import WorkingStatus
from periodicjob.kube.election import seconds_held
from periodicjob.kube.kinds import LEASE
from periodicjob.runs.rules import Rules
from periodicjob.runs.transitions import next_slot

_SILENT = "TimersSilent"
_OUTDATED = "TimersOutdated"
_PATIENCE = 30 * SECOND
"""This is enough for a timer to start, and for a sidecar to wait for its app."""
_APP_PATIENCE = 5 * MINUTE
"""This is enough for a sync to bring the pods that carry the sidecar."""
_CUT_OFF = (
    "so it probably can't reach the API server. Check that NetworkPolicies, firewalls and any "
    "service mesh let it, that its node is up, and what its log says"
)
_PRINT_AGAIN = "print its patch again with `periodicjob sidecar`"


class _ExpectedReport(NamedTuple):
    mark: str
    """This stays the same for as long as the same report is owed."""
    words: str
    allowance: int = 0
    """How much longer than usual the report may take."""


class SilenceCheck:
    """Finds out whether the timers have owed a report for too long."""

    __slots__ = ("_sidecars", "_sidecars_listed", "_stopwatch", "furthest_behind")

    def __init__(self) -> None:
        self.furthest_behind: str | None = None
        """The pod whose timer has taken in the least of its config, and so is the one to name."""
        self._stopwatch, self._sidecars_listed = Stopwatch(), 0
        self._sidecars: dict[str, SidecarState] | None = None

    async def update(self, ctx: ReconcileContext, timers: Timers) -> Cause | None:
        """Return why the timers can't be relied on, and note in the ledger if they are silent."""
        if timers.retire or not (timers.start and timers.seeded):
            return None
        if cause := await self._find_silence(ctx, timers):
            return cause
        timers.silent, sidecar = None, in_pod_settings(ctx.rules.spec).sidecar
        if timers.unreadable:
            remedy = _PRINT_AGAIN if sidecar else "wait for its pod to be replaced"
            text = (
                f"a timer is too old to understand {timers.unreadable}, and keeps to the last spec "
                f"that it understood; {remedy}"
            )
            return Cause(_OUTDATED, clip(text))
        if not (timers.reporting or sidecar):
            return Cause(PROGRESSING, "waiting for the first report of a timer")
        return None

    async def _find_silence(self, ctx: ReconcileContext, timers: Timers) -> Cause | None:
        """Return the cause if a report is overdue, and otherwise requeue for when one will be."""
        due = _unreported_due_time(ctx.working, ctx.rules) if timers.every_replica else None
        is_past_a_slot = due is not None and due <= ctx.now()
        ctx.requeue.at(None if is_past_a_slot else due)
        lease = view.spec if (view := ctx.children.get(LeaseView, LEASE)) else {}
        cursor = ctx.state.position.cursor if is_past_a_slot else None
        everything = list(_expected_reports(timers, ctx.rules, lease, cursor))
        known = next((each for each in everything if each.mark == timers.silent), None)
        expected, pods = known or next(iter(everything), None), started_timer_pods(ctx.objects)
        self._stopwatch.restart_if_changed(repr((timers.term, expected and expected.mark, pods)))
        waited, sidecar = self._stopwatch.elapsed(), in_pod_settings(ctx.rules.spec).sidecar
        if not (expected and (pods or sidecar)):
            return None
        if not known:
            if (left := _PATIENCE + expected.allowance - waited) > 0:
                ctx.requeue.after(left)
                return None
            # A watch that lags looks just like a silent timer.
            cached = _lease_versions(ctx.children)
            await TimerLeases(ctx.client, ctx.children, timers).reread()
            if cached != _lease_versions(ctx.children):
                ctx.requeue.immediately()
                return None
        if sidecar:
            why = await self._check_sidecars(ctx, sidecar, bool(known) or waited >= _APP_PATIENCE)
        else:
            pod = timers.unheard or self.furthest_behind or pods[0]
            why = Cause(_SILENT, f"pod {pod} has started, {_CUT_OFF}")
        if not why:
            return None
        timers.silent = expected.mark
        return Cause(why.reason, clip(f"{expected.words}: {why.message}"))

    async def _check_sidecars(
        self, ctx: ReconcileContext, sidecar: Sidecar, app_is_overdue: bool
    ) -> Cause | None:
        """List the sidecars' pods, and return why they are silent unless they may yet start."""
        account, now = sidecar.service_account_name, ctx.now()
        ctx.requeue.after(_PATIENCE)  # Pods that carry a sidecar are not watched.
        if now >= self._sidecars_listed + _PATIENCE:
            self._sidecars, self._sidecars_listed = await find_sidecars(ctx.client, account), now
        if self._sidecars:
            return _why_sidecars_are_silent(self._sidecars, self.furthest_behind, now)
        has_work = ctx.state.position.waiting or next_slot(ctx.state, ctx.rules)
        if not (app_is_overdue and has_work) or ctx.rules.spec.suspend:
            return None
        return Cause(
            NO_SIDECAR,
            f"no pod with the ServiceAccount {account} carries the sidecar for "
            f"{ctx.identity.name}. Add the patch that `periodicjob sidecar` prints to your app, or "
            "correct spec.inPod.sidecar.serviceAccountName",
        )


def _lease_versions(children: Children) -> dict[str, int]:
    return {view.name: view.version for view in children.all(LeaseView, LEASE)}


def _unreported_due_time(working: WorkingStatus, rules: Rules) -> int | None:
    """Return by when every replica is to have started the first slot that none has reported."""
    resting = working.state.position.suspended or (rules.spec.after_finish and working.timer_runs)
    slot = None if resting else next_slot(working.state, rules)
    return None if slot is None else slot + rules.spec.jitter


def _expected_reports(
    timers: Timers, rules: Rules, lease: Json, overdue_cursor: int | None
) -> Iterator[_ExpectedReport]:
    """Yield the reports that are owed. Only the last can change while the others stay owed."""
    if timers.every_replica:
        # A pod that has vanished owes its reports until the check of pods has found that out.
        allowance = POD_CHECK_INTERVAL
    else:
        allowance = round(seconds_held(lease, in_pod_settings(rules.spec).lease_duration) * SECOND)
    if not timers.reporting:
        yield _ExpectedReport("first", "no timer has reported")
    if timers.position_since < timers.since:
        yield _ExpectedReport(
            f"edit {timers.position_since}", "a timer has ignored an edit", allowance
        )
    if not timers.every_replica:
        mark = f"renewal {lease.get('renewTime')}"
        yield _ExpectedReport(mark, "no timer renews the Lease", allowance)
        return
    if timers.unheard:
        yield _ExpectedReport(f"pod {timers.unheard}", "a timer has never reported")
    for run in timers.triggers[:1]:
        yield _ExpectedReport(run.id, "a timer has ignored a requested run", allowance)
    if overdue_cursor is not None:
        allowance = SLOWEST_REPORT if timers.report_leases else 0
        yield _ExpectedReport(f"slot {overdue_cursor}", "no timer reports any more", allowance)


def _why_sidecars_are_silent(
    sidecars: dict[str, SidecarState], furthest_behind: str | None, now: int
) -> Cause | None:
    for pod in sorted(sidecars, key=lambda pod: pod != furthest_behind):
        if sidecars[pod].runs and now >= sidecars[pod].since + _PATIENCE:
            older = f"If it is older than the operator, {_PRINT_AGAIN}"
            return Cause(_SILENT, f"the sidecar in pod {pod} runs, {_CUT_OFF}. {older}")
    pod = min(sidecars, key=lambda pod: sidecars[pod].since)
    if any(each.runs for each in sidecars.values()) or now < sidecars[pod].since + _APP_PATIENCE:
        return None
    return Cause(_SILENT, f"the sidecar in pod {pod} is not running; describe it to see why")
