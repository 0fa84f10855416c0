"""Views and schedule states for tables of cases. Times are seconds from a midnight in UTC."""

from dataclasses import fields

from harness import job_template
from periodicjob.api.parse import parse_spec
from periodicjob.api.resource import Identity
from periodicjob.api.spec import Engine
from periodicjob.api.status import Position, Record, Result, ScheduleState, Trigger
from periodicjob.api.times import SECOND, parse_time
from periodicjob.controller.cache.objects import OwnedObjects
from periodicjob.controller.cache.views import CronJobView, JobView, PodView
from periodicjob.controller.resource.owned_jobs import OwnedJobs
from periodicjob.runs.rules import Rules
from periodicjob.schedule.timetable import Timetable

MIDNIGHT = parse_time("2027-03-01T00:00:00Z")
IDENTITY = Identity("team", "report", MIDNIGHT, "report-uid")


def at(seconds):
    return MIDNIGHT + round(seconds * SECOND)


def rules_for(engine=Engine.OPERATOR, **written):
    """The rules of a resource that runs each minute, unless the spec's fields say otherwise."""
    every = {} if "afterFinish" in written else {"every": "1m"}
    spec = parse_spec(every | {"jobTemplate": job_template()} | written)
    return Rules(spec, IDENTITY, Timetable.of(spec, IDENTITY, "", None), engine)


def state_at(cursor, *, waiting=(), active=()):
    position = Position(cursor=at(cursor), waiting=list(waiting))
    return ScheduleState(record=Record(active=list(active)), position=position)


def slot(seconds, rules=None, **changes):
    return (rules or rules_for()).slot_run(at(seconds)).model_copy(update=changes)


def started(seconds, rules=None, **changes):
    """A slot's run whose Job is running."""
    run = slot(seconds, rules)
    running = {"job": run.id, "start_time": run.due_time, "result": Result.RUNNING}
    return run.model_copy(update=running | changes)


def _view(view_type, name, values):
    unset = dict.fromkeys(field.name for field in fields(view_type))
    common = {"key": ("team", "report"), "name": name, "uid": f"{name}-uid", "version": 1}
    return view_type(**unset | common | {"owner": IDENTITY.uid, "deleted": False} | values)


def job(seconds=60, rules=None, **values):
    """The Job that the operator has made for a slot."""
    times = dict.fromkeys(("created", "scheduled", "due"), at(seconds))
    return _view(JobView, slot(seconds, rules).id, times | {"trigger": Trigger.SCHEDULE} | values)


def pod(name="pod", of=None, **values):
    return _view(PodView, name, {"created": at(60), "owner": (of or job()).uid} | values)


def cron_job(**values):
    return _view(CronJobView, "report", {"active": ()} | values)


def owned(state, *views):
    jobs = {each.uid: each for each in views if isinstance(each, JobView)}
    pods = {each.uid: each for each in views if isinstance(each, PodView)}
    return OwnedJobs(IDENTITY, OwnedObjects(jobs, pods), state)
