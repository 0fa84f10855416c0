"""Whether each PeriodicJobRun gets the runs that it asks for and no others, and says so truly."""

import math
from collections import defaultdict

from periodicjob.api import names
from periodicjob.api.spec import Policy
from periodicjob.api.times import MINUTE, SECOND, format_time, parse_time
from simulation.audit import NO_OVERLAP, NOTICE, PUNCTUAL, Key
from simulation.losses import SOMEBODY
from simulation.server import name_of, uid_of

PLURAL = "periodicjobruns"
_ENDS = {"Succeeded": "Complete", "Failed": "Failed", "Cancelled": "Failed"}
"""The condition that goes with each final phase."""


def is_final(body):
    return body["status"]["phase"] in _ENDS


class Requests:
    """Every request that there has been. One that is made again under its name is another."""

    def __init__(self, sim):
        self._sim, self.by_uid, self._by_name = sim, {}, defaultdict(list)
        sim.server.listeners[PLURAL].append(self._on_change)

    def __iter__(self):
        return iter(self.by_uid.values())

    def _on_change(self, _, event, body):
        if event == "ADDED":
            new = self.by_uid[uid_of(body)] = Request(self._sim, body)
            self._by_name[new.name].append(new)
        self.by_uid[uid_of(body)].on_change(event, body)

    def of(self, key):
        """Return the request that asked for the run with this key, or None."""
        named = [each for each in self._by_name.get(key.request, ()) if each.covers(key)]
        return next((each for each in named if each.may_run_from < math.inf), None)

    def has_namesake(self, request):
        return len(self._by_name[request.name]) > 1

    def unfinished(self):
        """Return the names of those that exist and should come to an end, or be cleared away."""
        return [each.name for each in self if each.is_unfinished()]


class Request:
    def __init__(self, sim, body):
        self._sim, self._loop = sim, sim.loop
        self.name, self.spec, self.status = name_of(body), body["spec"], body["status"]
        self.target, self.made_at = self.spec["periodicJob"], sim.loop.now()
        self.requested_by = body["metadata"].get("annotations", {}).get(names.REQUESTED_BY)
        self.is_backfill = "from" in self.spec
        single = self.spec.get("for", body["metadata"]["creationTimestamp"])
        self.first, self.last = (parse_time(self.spec.get(end, single)) for end in ("from", "to"))
        self.may_run_from = math.inf if self.requested_by else self.made_at
        self.withdrawn_at = self.deleted_at = self.ended_at = math.inf
        self.chain = []
        """The resources that led to it, as the audit has followed them."""
        self.resource = sim.resources.get(self.spec.get("periodicJobUID"))
        """The one that it is tied to."""
        self._results = defaultdict(list)

    @property
    def _executions(self):
        started = self.resource.audit.started if self.resource else ()
        mine = (each for each in started if each.key.request == self.name)
        return [each for each in mine if self.covers(each.key)]

    def _require(self, holds, kind, text):
        self._loop.require(holds, kind, f"{self.name} {text}")

    def covers(self, key):
        return (key.trigger == "Backfill") == self.is_backfill and (
            self.first <= key.slot <= self.last
        )

    def is_unfinished(self):
        if self.deleted_at < math.inf:
            return False
        if self.ended_at < math.inf:
            return self.spec.get("ttlSecondsAfterFinished", math.inf) < 60
        has_target = self.target in self._sim.owners
        return has_target or self.may_run_from == math.inf or self.withdrawn_at < math.inf

    def on_change(self, event, body):
        before, status, now = self.status, body["status"], self._loop.now()
        self.status = status
        if body["spec"].get("cancel") or (event == "DELETED" and self._sim.actor == SOMEBODY):
            self.withdrawn_at = min(self.withdrawn_at, now)
        if event == "DELETED":
            self.deleted_at = now
            if self._sim.actor != SOMEBODY:
                self._check_deletion()
        elif status != before:
            self._require(self.ended_at == math.inf, "untrue", "has changed after its end")
            self._follow_status(before, status, uid_of(body))
            if is_final(body):
                self.ended_at = now
                self._check_end()

    def _follow_status(self, before, status, uid):
        if target := status.get("periodicJobUID"):
            resource = self._sim.resources[target]
            is_meant = self.resource in (None, resource) and resource.name == self.target
            self._require(is_meant, "stray", "is tied to the wrong resource")
            self.resource = resource
        if "origin" in status and "origin" not in before:
            self.may_run_from = self._loop.now()
            self._sim.follow_ups.on_release(self, uid)
        for count in ("succeeded", "failed"):
            self._require(status.get(count, 0) >= before.get(count, 0), "untrue", "counts down")

    def _check_deletion(self):
        if self.may_run_from < math.inf:
            ttl = self.spec.get("ttlSecondsAfterFinished", math.inf) * SECOND
            error = self._sim.disturbances.clock_error(self.made_at, self._loop.now())
            ended = self.status.get("completionTime")
            is_due = ended and self._loop.now() + error >= parse_time(ended) + ttl
            self._require(is_due, "needless", "was deleted")

    def _targets(self):
        """Return the resource that it is tied to, or else each that has had its target's name."""
        if self.resource:
            return [self.resource]
        return [each for each in self._sim.incarnations if each.name == self.target]

    def _eras(self):
        """Return those that it can have been held against."""
        now = self._loop.now()
        since = 0 if self._touched(self.made_at - PUNCTUAL) else self.made_at - NOTICE
        return [era for each in self._targets() for era in each.eras.at(since, now + 1)]

    def _touched(self, first, last=None):
        return self._sim.disturbances.touched(self.target, first, last or self._loop.now())

    def _slots(self, era):
        return era.slots_between(self.first, self.last) if self.is_backfill else [self.first]

    def _fits(self, era):
        allows = era.spec.concurrency_policy is Policy.ALLOW
        return (
            self.spec.get("parameters", {}).keys() <= era.spec.parameters.keys()
            and (allows or self.spec.get("maxActive", 1) == 1)
            and not (self.is_backfill and self.last > self.made_at)
            and bool(self._slots(era))
        )

    def may_be_dropped(self):
        """Whether there is a cause for its waiting runs never to start."""
        is_unfit = not all(map(self._fits, self._eras()))
        return self.withdrawn_at < math.inf or is_unfit or self._was_unreadable()

    def _was_unreadable(self):
        """Whether an operator may have begun to lead without the right to read it."""
        return any(
            self.made_at < program.led_from
            and first <= program.led_from + PUNCTUAL
            and program.started_at <= last
            for program in self._sim.programs
            for first, last in self._sim.faults.forbidden_times
            if program.led_from < math.inf and not program.resource_name
        )

    def on_result(self, key, entry):
        self._results[key.slot].append(entry)
        replaced = self.is_backfill and entry["result"] == "Replaced"
        dropped = entry["result"] in ("Skipped", "Missed") and not key.pod
        self._require(not (replaced or dropped), "needless", f"has a run that is {entry['result']}")

    def on_start(self, resource, new):
        """Check the start of an attempt at one of its runs."""
        what = f"starts {new.name}"
        self._require(resource is self.resource, "stray", f"{what}, and is not that resource's")
        if not resource.deleted:
            # A timer that was cut off has been given up on, and may still have the run.
            is_unheard = new.key.pod and self._touched(self.made_at)
            self._require(
                self.ended_at == math.inf or is_unheard, "untrue", f"has ended and {what}"
            )
            fitting = [era for era in self._eras() if self._fits(era)]
            is_asked = any(new.key.slot in self._slots(era) for era in fitting)
            self._require(is_asked, "stray", f"{what}, which it can't have asked for")
            since = new.start - PUNCTUAL
            in_time = self.withdrawn_at > new.start - NOTICE or self._touched(since)
            self._require(in_time, "stray", f"was withdrawn and {what}")
            if new.attempt == 1:
                self._require(not resource.audit.is_late(new, self._due()), "late", what)
                self._check_order(new)
            if self.is_backfill:
                self._check_room(new)

    def _due(self):
        stalled = self.resource.accounts.stalled_until
        return max(self.may_run_from, self.resource.identity.created, stalled)

    def _check_order(self, new):
        """Require that a backfill's older slots, and older requests, have had their turn."""
        if self.is_backfill:
            older = set.intersection(*(set(self._slots(era)) for era in self._eras()))
            begun = {each.key.slot for each in self._executions} | self._results.keys()
            passed = [
                slot for slot in older - begun if slot < new.key.slot and not self._was_tried(slot)
            ]
            in_order = len(passed) < self.spec.get("maxActive", 1)
            self._require(in_order or self._touched(self.made_at), "order", f"starts {new.name}")
        elif not new.key.pod:
            for other in self._sim.requests:
                self._require(not other._is_passed_by(self), "order", f"goes before {other.name}")

    def _was_tried(self, slot):
        key = Key("Backfill" if self.is_backfill else "Manual", slot, None, self.name)
        return key in self.resource.losses.deleted_by_hand

    def _is_passed_by(self, newer):
        if self.target != newer.target or self.is_backfill or self._executions or self._results:
            return False
        return (
            self.may_run_from + SECOND < newer.made_at
            and not self._sim.requests.has_namesake(self)  # It waits for that one's runs.
            and self.ended_at == math.inf
            and self.resource is newer.resource
            and {era.spec.concurrency_policy for era in self._eras()} <= NO_OVERLAP
            and not (self.may_be_dropped() or self._was_tried(self.first))
            and not self._touched(self.made_at)
        )

    def _check_room(self, new):
        audit = self.resource.audit
        running = [
            each
            for each in self._executions
            if each.end == math.inf and each.key.pod == new.key.pod and not audit.is_frozen(each)
        ]
        within = len(running) < self.spec.get("maxActive", 1)
        self._require(within, "overlap", f"starts {new.name} beyond maxActive")

    def _check_end(self):
        status, phase, reason = self.status, self.status["phase"], self.status.get("reason")
        conditions = [(each["type"], each["status"]) for each in status.get("conditions", ())]
        self._require(conditions == [(_ENDS[phase], "True")], "untrue", f"has {conditions}")
        if reason == "TargetDeleted":
            is_gone = self.resource and self.resource.deleted
            self._require(is_gone, "needless", "says that its target is gone")
            return
        if phase == "Cancelled":
            self._require(self.withdrawn_at < math.inf, "needless", "is Cancelled")
        elif reason == "RequestsUnavailable":
            self._require(self._was_unreadable(), "needless", "is called unreadable")
        elif reason == "InvalidRequest":
            self._require(not all(map(self._fits, self._eras())), "needless", "is called invalid")
        else:
            has_failed = bool(status.get("failed"))
            true = (phase, reason) == ("Failed", "RunFailed") if has_failed else phase != "Failed"
            self._require(true, "untrue", f"is {phase}: {reason}")
            self._check_completeness()
        self._check_counts()
        self._check_punctuality()

    def _check_completeness(self):
        """Require a result for each run that it asks for under every spec that it has met."""
        status, each_era = self.status, [set(self._slots(era)) for era in self._eras()]
        counted = status.get("succeeded", 0) + status.get("failed", 0)
        self._require(counted == status.get("total"), "sum", f"has counted {counted}")
        failed = set(map(parse_time, status.get("failedTimes", ())))
        have_results = failed | {each.key.slot for each in self._executions}
        for slot in set.intersection(*each_era) - have_results:
            self._require(False, "sum", f"has no run for {format_time(slot)}")

    def _check_counts(self):
        status, runs = self.status, self._executions
        failed = list(map(parse_time, status.get("failedTimes", ())))
        succeeded = {each.key.slot for each in runs if each.ended_well} - set(failed)
        started = {each.key.slot for each in runs}
        true = (
            len(set(failed)) == len(failed) == status.get("failed", 0)
            and len(succeeded) == status.get("succeeded", 0)
            and started <= succeeded | set(failed)
            and not status.get("active")
        )
        self._require(true, "untrue", f"had {len(succeeded)} successes in {len(started)} runs")
        for slot in {*failed, *succeeded}:
            unseen = self.resource.accounts.overflowed_at >= self.made_at
            results = {entry["result"] for entry in self._results[slot]}
            if results:
                agrees = (slot in failed) == (results != {"Succeeded"})
                is_unheard = any(each.key.pod for each in runs) and (
                    unseen or self._touched(self.made_at)
                )
                self._require(agrees or is_unheard, "untrue", f"miscounts {format_time(slot)}")
            else:
                self._require(unseen, "untrue", f"has {format_time(slot)}, which history lacks")

    def _check_punctuality(self):
        """Require that it has ended soon after the last thing that it had to wait for."""
        since = self._loop.now() - PUNCTUAL
        times = [self.made_at, self.may_run_from, self.withdrawn_at]
        for each in self._targets():
            times += [each.identity.created, each.accounts.stalled_until, each.audit.last_news()]
            times += [era.since for era in each.eras]
        prompt = any(since <= time < math.inf for time in times) or self._touched(since)
        # The operator looks once a minute for replicas that have gone without a last report.
        # The pod of one on a dead node goes only once it has been evicted.
        if any(era.is_on_every_replica() for era in self._eras()):
            timers = (each for each in self._sim.programs if each.resource_name == self.target)
            prompt = prompt or any(
                since - 2 * MINUTE <= each.ended_at < math.inf for each in timers
            )
        self._require(prompt, "late", "ends long after its runs")
