"""Turning each new value of the trigger annotation into a request, by way of the outbox."""

from periodicjob.api import names
from periodicjob.api.ledger import Addressee, Ledger, Outgoing
from periodicjob.api.request import Origin
from periodicjob.api.status import Trigger
from periodicjob.api.times import parse_time
from periodicjob.controller.cache.periodic_jobs import TriggerValue
from periodicjob.controller.context import ReconcileContext
from periodicjob.controller.requests.admitting import new_requested_run
from periodicjob.controller.telemetry.events import Event
from periodicjob.runs.transitions import NoRunReason, count_not_run

_MAX_OUTBOX = 1000
"""With this many entries in the outbox, further values stay in memory until there is room."""


def _values(ctx: ReconcileContext) -> list[TriggerValue]:
    """Return the values that the watch has shown, up to the version that is being reconciled."""
    snapshot = ctx.snapshot
    values = ctx.services.periodic_jobs.triggers.get(snapshot.key, ())
    return [v for v in values if v.uid == snapshot.identity.uid and v.version <= snapshot.version]


def skip_old_triggers(ctx: ReconcileContext) -> None:
    """Note which of the values that this replica has seen were dealt with before it led."""
    version, last, values = ctx.ledger.trigger_version or 0, ctx.working.last_trigger, _values(ctx)
    known = [each.value for each in values if each.version <= version]
    if not ctx.snapshot.has_own_ledger:
        # What is there when we first see a resource asks for nothing.
        version = ctx.snapshot.version
        if early := [each for each in values if each.is_early]:
            version = early[0].version - 1
            found = (each.value for each in reversed(values) if each.version <= version)
            ctx.working.last_trigger = next(found, None)
    elif known[-1:] != [last]:
        # Our watch began later, or version 0.1.0 wrote the status, and it keeps only the value.
        version = max([version, *(each.version for each in values if each.value == last)])
    ctx.request_memory.trigger_version = version


def accept_triggers(ctx: ReconcileContext) -> None:
    """Note in status each value that is new, and put a request for it in the outbox."""
    memory, values = ctx.request_memory, _values(ctx)
    for each in (each for each in values if each.version > memory.trigger_version):
        if len(ctx.ledger.outbox or ()) >= _MAX_OUTBOX:
            return
        if each.value != ctx.working.last_trigger:
            _accept(ctx, each)
        memory.trigger_version = each.version
    if ctx.snapshot.trigger in (None, ctx.working.last_trigger):
        _note_trigger_for(ctx.ledger, ctx.snapshot.trigger_for)


def _accept(ctx: ReconcileContext, trigger: TriggerValue) -> None:
    ledger, asked_for, now = ctx.ledger, trigger.trigger_for, ctx.now()
    used, ledger.used_trigger_for = ledger.used_trigger_for, asked_for
    if asked_for and asked_for == used and not trigger.value.endswith(f"@{asked_for}"):
        text = (
            f"{names.TRIGGER_FOR} is left from an earlier trigger, so this run is for the present; "
            f"to redo that time, end the value of {names.TRIGGER} with @{asked_for}"
        )
        ctx.client.announce(Event("Warning", "TriggerForIgnored", text))
        asked_for = ""
    run = new_requested_run(ctx, Trigger.MANUAL, now)
    ctx.working.last_trigger, ledger.last_trigger_run = trigger.value, run.id
    ledger.trigger_version = trigger.version
    try:
        scheduled = parse_time(asked_for) if asked_for else now
    except ValueError:
        count_not_run(ctx.state, [run], NoRunReason.BAD_REQUEST, now)
        return
    name = ctx.identity.name
    addressee = Addressee(target=name, request=names.request_name(name, ctx.identity.uid + run.id))
    outgoing = Outgoing(
        scheduled_time=scheduled, origin=Origin(run_id=run.id), addressees=[addressee]
    )
    ledger.outbox = [*(ledger.outbox or ()), outgoing]


def _note_trigger_for(ledger: Ledger, value: str) -> None:
    """Between triggers, note in the ledger if the trigger-for that the last one used has gone."""
    if ledger.used_trigger_for is None and ledger.last_trigger_run and value:
        ledger.used_trigger_for = value  # A status of version 0.1.0 does not say.
    elif ledger.used_trigger_for not in (None, value):
        ledger.used_trigger_for = ""
