"""Whether each status that is stored adds up, and tells the truth."""

import math

from periodicjob.api.times import format_time, parse_time
from simulation.audit import NOTICE, PUNCTUAL, Key, key_of
from simulation.disturbances import RETRY
from simulation.server import name_of
from simulation.workloads import job_result

_ASKED = ("Manual", "Start")


def _pending(ledger):
    return [*ledger["position"]["waiting"], *ledger.get("timers", {}).get("triggers", ())]


def _is_retrying(run):
    return run["result"] == "Retrying"


def _history(status):
    return [*status.get("history", ()), *status.get("ledger", {}).get("moreHistory", ())]


def _total(status):
    return sum(status.get("totals", {}).values())


def _count(entries):
    return sum(entry.get("count", 1) for entry in entries)


def _condition(status, kind):
    return next((each for each in status.get("conditions", ()) if each["type"] == kind), {})


class Accounts:
    def __init__(self, resource):
        self._resource, self._sim, self._eras = resource, resource.sim, resource.eras
        self._require = self._sim.loop.require
        self.status = {}
        self.denied = {}
        """The result of each run that has been called Skipped or Missed."""
        self.without_a_spec = None
        self.stalled_until = 0
        """When a status last said that the spec is invalid."""
        self.overflowed_at = 0
        """When a status last had more new entries than its history can show."""
        self._requested, self._counted, self._judged = set(), set(), set()
        self._base = None
        """The cursor from which slots can be counted, and the number known by then."""
        self._uncountable, self._written_at, self._is_healthy = False, 0, True

    def on_resource(self, body):
        status, before = body.get("status", {}), self.status
        was_healthy = self._is_healthy
        self._is_healthy = _condition(status, "Healthy").get("status") != "False"
        if status is before or "accepted" not in status.get("ledger", {}):
            return
        self.status, ledger, earlier = status, status["ledger"], before.get("ledger", {})
        self._eras.follow(earlier, ledger, body["metadata"]["generation"])
        if any(_condition(each, "Stalled").get("status") == "True" for each in (status, before)):
            self.stalled_until = self._sim.loop.now()
        resource, history, known = self._resource, _history(status), _history(before)
        new = [entry for entry in reversed(history) if entry not in known]
        replaced = [entry for entry in known[:1] if entry not in history]  # A stretch that grew.
        if _total(status) - _total(before) > _count(new) - _count(replaced):
            self.overflowed_at = self._sim.loop.now()
        for run in (*_pending(ledger), *status["active"], *new):
            self._take_in(run, earlier)
        for entry in new:
            self._take_in_entry(entry, earlier)
        self._follow_loss_of_spec()
        self._check_health(status)
        self._check_summaries(status, new)
        self._check_sum(status, ledger, earlier)
        resource.alarms.on_status(status, healthy := _condition(status, "Healthy"))
        has_turned = was_healthy and not self._is_healthy
        self._sim.follow_ups.on_status(resource, new, has_turned, healthy["reason"])
        self._written_at = self._sim.loop.now()

    def _take_in(self, run, before):
        """Note a run that was asked for, and judge an attempt that is called lost."""
        if run["trigger"] in ("Manual", "Backfill"):
            key = key_of(run)._replace(pod=None)
            self._requested.add(key)
            if "request" not in run:
                self._resource.triggers.on_direct_run(key)
        if run.get("attemptLost"):
            key, unconfirmed = key_of(run), self._resource.attempts.unconfirmed
            if (key, run["attempt"]) not in unconfirmed:
                unconfirmed.add((key, run["attempt"]))
                self._judged.add((key, "Lost"))
                due = parse_time(run["startTime"])
                self._check_cause(run | {"result": "Lost"}, key, due, before)

    def _take_in_entry(self, entry, before):
        resource, own = self._resource, key_of(entry)
        self.check_entry(entry)
        for key, due in self._ends_of(entry):
            if (key, entry["result"]) not in self._judged:
                self._judged.add((key, entry["result"]))
                self._check_cause(entry, key, due, before)
        self._require(own not in self._counted, "twice", f"{entry['id']} is counted again")
        if own.request:
            self._counted.add(own)
        if request := self._sim.requests.of(own):
            request.on_result(own, entry)
        resource.attempts.on_result(own, entry)
        resource.alarms.on_entry(entry)

    def check_entry(self, entry):
        """Require that an entry of the history agrees with what ran."""
        for key, _ in self._ends_of(entry):
            self._check_truth(entry, key)

    def _check_summaries(self, status, new):
        limit = max(era.spec.history_limit for era in self._eras.at(self._written_at, math.inf))
        is_short = len(status["history"]) <= limit or self.without_a_spec
        self._require(is_short, "untrue", "the history is longer than historyLimit")
        if failures := [entry["id"] for entry in new if entry["result"] in ("Failed", "Lost")]:
            true = status.get("lastFailure", {}).get("id") in failures
            self._require(true, "untrue", f"lastFailure is not {failures[-1]}")

    def has_result(self, key, result):
        return (key, result) in self._judged

    def condition(self, kind):
        return _condition(self.status, kind).get("status")

    def _ends_of(self, entry):
        """Yield the key and due time of its first and last slot. Runs may lie between them."""
        last = parse_time(entry["scheduledTime"])
        yield key_of(entry), parse_time(entry["dueTime"])
        first = parse_time(entry.get("firstScheduledTime", entry["scheduledTime"]))
        # Under EveryReplica, a stretch does not say whose its first slot was.
        if first != last and not any(
            era.is_on_every_replica() for era in self._eras.at(first, last)
        ):
            yield Key(entry["trigger"], first), self._eras.earliest_due(first)

    def _check_truth(self, entry, key):
        result, ran = entry["result"], self._resource.audit.executions.get(key)
        if result in ("Skipped", "Missed"):
            self.denied[key] = result
            true = not self._resource.audit.runs_of(key)
        elif result == "Succeeded":
            true = self._resource.audit.has_succeeded(key)
        else:
            true = entry.get("reason") != "Error" or ran
        self._require(true, "untrue", f"{entry['id']} for {format_time(key.slot)} is {result}")

    def _check_cause(self, entry, key, due, before):
        """Require that a slot which has no result of its own was touched by a cause for that."""
        resource, reason = self._resource, entry.get("reason")
        if entry["result"] == "Lost":
            has_cause = resource.losses.explains(key, due, before)
        elif reason == "JobDeleted":
            has_cause = key in resource.losses.deleted_by_hand or self._was_hindered(key, due)
        elif reason == "Outage":
            has_cause = self._was_hindered(key, due) or self.has_pod_stopped(key)
        elif reason in ("Overlap", "TooManyActive", "StartingDeadline"):
            last = min(self._eras.next_due(key.slot)[1], self._sim.loop.now())
            # No slot is skipped for a backfill, but its deadline holds whatever is in its way.
            backfills = reason == "StartingDeadline"
            busy = resource.audit.was_busy(due - NOTICE, last + NOTICE, backfills)
            has_cause = busy or self._is_starting_a_pod(backfills)
            has_cause = has_cause or resource.touched(due - NOTICE, last)
        else:
            return
        message = f"{entry['id']} for {format_time(key.slot)} is {entry['result']}: {reason}"
        self._require(has_cause, "needless", message)

    def _was_hindered(self, key, due):
        """Whether a fault lasted until about the time when a newer slot took this one's place."""
        now = self._sim.loop.now()
        first, last = (min(time, now) for time in self._eras.next_due(key.slot))
        return self._resource.touched(min(max(due, first - PUNCTUAL), now), max(due, last))

    def _is_starting_a_pod(self, backfills):
        jobs = (job for job in self._sim.server.all("jobs") if not job["spec"].get("suspend"))
        jobs = (job for job in jobs if backfills or "-b" not in name_of(job))
        runs = (*_pending(self.status["ledger"]), *self.status["active"])
        is_asked = any(run["trigger"] in _ASKED and run["result"] == "Pending" for run in runs)
        return is_asked or any(
            self._sim.resource_of(job) is self._resource and not job_result(job) for job in jobs
        )

    def has_pod_stopped(self, key):
        """Under EveryReplica, a pod that stops misses the slot that was waiting in it."""
        pods = (each.pod for each in self._sim.programs if each.resource_name)
        return any(pod.digest == key.pod and pod.stopping for pod in pods)

    def _follow_loss_of_spec(self):
        """Nothing can run while the spec is invalid and the last valid one has been deleted."""
        sim, stalled = self._sim, self.condition("Stalled") == "True"
        if not (stalled and self._resource.losses.lacked_records(sim.loop.now())):
            if self.without_a_spec:
                sim.disturbances.end(self.without_a_spec, RETRY)
            self.without_a_spec = None
        elif not self.without_a_spec:
            self.without_a_spec = sim.disturbances.add(name=self._resource.name)

    def _check_health(self, status):
        telling = ("Succeeded", "Missed")
        newest = next((run for run in _history(status) if run["result"] in telling), None)
        if newest and newest["result"] == "Missed":
            message = f"{newest['id']} is Missed, with no success since"
            self._require(self.condition("Healthy") == "False", "silent", message)

    def _check_sum(self, status, ledger, before):
        eras, cursor = self._eras, parse_time(ledger["position"]["cursor"])
        waiting = [run for run in _pending(ledger) if not _is_retrying(run)]
        known = _total(status) + status["activeCount"] + len(waiting)
        requested, unsure = self._count_requested([*waiting, *status["active"]])
        known -= requested + eras[0].spec.run_on_start
        edited = before and before["accepted"] != ledger["accepted"]
        if not eras[-1].is_countable() or (
            edited and self._resource.losses.lacked_records(self._written_at)
        ):
            self._uncountable = True
        elif self._uncountable:
            timers = ledger.get("timers", {})
            reports_to_come = timers.get("everyReplica") and timers.get("seeded")
            if cursor > eras[-1].latest and not reports_to_come:
                self._uncountable, self._base = False, (cursor, known)
        else:
            after, known_before = self._base or (None, 0)
            fewest, most = eras.count(after, cursor)
            known -= known_before
            message = f"{known} slots known, of {fewest} to {most}"
            self._require(fewest <= known <= most + unsure, "sum", message)

    def _count_requested(self, in_progress):
        """Return how many requested runs the status must include, and how many more it may."""
        included = {key._replace(pod=None) for key in (*self._counted, *map(key_of, in_progress))}
        left = self._requested - included
        dropped = {
            key
            for key in left
            if (request := self._sim.requests.of(key)) and request.may_be_dropped()
        }
        return len(self._requested - dropped), len(dropped) if self.overflowed_at else 0

    def check_results(self):
        """Compare the totals with what ran, once nothing is active."""
        totals, audit = self.status["totals"], self._resource.audit
        started = sum(map(self._must_be_counted, audit.executions.values()))
        succeeded = sum(map(audit.has_succeeded, audit.executions))
        ran = sum(totals[key] for key in ("succeeded", "failed", "replaced", "lost"))
        ran += self.status["activeCount"]  # A suspension holds these between attempts.
        message = f"{started} runs started and {succeeded} succeeded, but {totals}"
        self._require(totals["succeeded"] <= succeeded and started <= ran, "untrue", message)

    def _must_be_counted(self, run):
        if run.start < self._eras.counted_from:
            return False
        if isinstance(run.by, str) or all(
            era.is_countable() for era in self._eras.at(run.key.slot)
        ):
            return True
        # Nobody knows how many runs a vanished timer fitted in with afterFinish, or on its own pod.
        return not self._resource.touched(run.start, run.end + PUNCTUAL)
