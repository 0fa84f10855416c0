"""Which engine has the schedule, and the only code that changes that.

The spec says which engine is *wanted*. The ledger says which is *active*. Every change goes through
the Operator engine, so going from CronJobs to timers takes two rows of the table.
"""

from collections.abc import Iterator
from typing import NamedTuple

from periodicjob.api.ledger import Ledger
from periodicjob.api.spec import Engine
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.engines.base import BaseEngine, HandOverReason
from periodicjob.controller.engines.cronjob.engine import CronJobEngine
from periodicjob.controller.engines.inpod.engine import InPodEngine
from periodicjob.controller.engines.operator import OperatorEngine
from periodicjob.controller.engines.spreading import ReservationSpreader

_ANY = None


class HandOver(NamedTuple):
    active: Engine
    wanted: Engine | None
    reason: HandOverReason
    to: Engine


HAND_OVERS = (
    HandOver(Engine.OPERATOR, Engine.CRON_JOB, HandOverReason.NOTHING_TO_START, Engine.CRON_JOB),
    HandOver(Engine.OPERATOR, Engine.IN_POD, HandOverReason.NOTHING_TO_START, Engine.IN_POD),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.SPEC_EDITED, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.SUSPENDED, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.CRON_JOBS_REFUSED, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.CRON_JOBS_DIFFER, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.RUN_OUTSIDE_CRON, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.BACKFILL, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.SLOT_DURING_RUN, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.SLOT_WILL_NOT_RUN, Engine.OPERATOR),
    HandOver(Engine.CRON_JOB, _ANY, HandOverReason.JOB_NOT_CREATED, Engine.OPERATOR),
    HandOver(Engine.IN_POD, _ANY, HandOverReason.TIMERS_RETIRED, Engine.OPERATOR),
    HandOver(Engine.IN_POD, _ANY, HandOverReason.REPORTS_LOST, Engine.OPERATOR),
)
"""With no matching row, the active engine stays. So timers keep the schedule through an edit, and
if it needs another engine or scope, they retire first. The next engine's `try_take_schedule` may
refuse for now, and is asked again in each reconcile."""


def next_engine(active: Engine, wanted: Engine, reason: HandOverReason) -> Engine:
    """Return the engine that the table gives the schedule to, which may be the active one."""
    rows = (row for row in HAND_OVERS if (row.active, row.reason) == (active, reason))
    return next((row.to for row in rows if row.wanted in (_ANY, wanted)), active)


class Engines:
    """The three engines of one PeriodicJob."""

    __slots__ = ("_cron_job", "_in_pod", "operator")

    def __init__(self, spreader: ReservationSpreader) -> None:
        self.operator = OperatorEngine(spreader)
        self._cron_job, self._in_pod = CronJobEngine(), InPodEngine()

    def __iter__(self) -> Iterator[BaseEngine]:
        return iter((self.operator, self._cron_job, self._in_pod))

    def __getitem__(self, engine: Engine) -> BaseEngine:
        if engine is Engine.IN_POD:
            return self._in_pod
        return self._cron_job if engine is Engine.CRON_JOB else self.operator

    def active(self, ledger: Ledger) -> BaseEngine:
        return self[ledger.active_engine]

    async def stop_inactive(self, ctx: ReconcileContext) -> None:
        """Make sure that no engine but the active one starts runs."""
        for engine in self:
            if engine is not self.active(ctx.ledger):
                await engine.stand_by(ctx)

    async def hand_over(self, ctx: ReconcileContext, reason: HandOverReason | None) -> bool:
        """Change the active engine if the table says to, and return whether it has changed.

        The old engine stops, the new one gets ready, and the ledger and the log say so. The new one
        starts nothing until that status is stored.
        """
        old = ctx.ledger.active_engine
        if reason is None or (new := next_engine(old, ctx.rules.engine, reason)) is old:
            return False
        await self[old].give_up_schedule(ctx, reason)
        # Only the Operator engine is ever refused, and giving up has changed nothing there.
        if not self[new].try_take_schedule(ctx):
            return False
        ctx.ledger.active_engine = new
        text = f"the schedule goes from {old} to {new}: {reason.value}"
        ctx.client.log("HandOver", text, fromEngine=old, toEngine=new)
        return True
