"""Whether a run that fails gets the attempts that `retry` gives it, on time, and no others."""

import math

from periodicjob.api.spec import Engine, Policy
from periodicjob.api.times import SECOND, parse_time
from simulation.audit import NOTICE, PUNCTUAL


def _delay(retry, failures):
    return min(retry.delay * 2 ** (failures - 1), max(retry.delay, retry.max_delay))


class Attempts:
    def __init__(self, resource):
        self._resource, self._sim, self._loop = resource, resource.sim, resource.sim.loop
        self._require = self._loop.require
        self.unconfirmed = set()
        """The key and number of each attempt that a status has called lost."""

    def _eras_since(self, key, time):
        """Return the eras since then, or all of them if a fault may have kept an edit back."""
        now = self._loop.now()
        since = 0 if key.pod and self._resource.touched(time, now) else time - NOTICE
        return self._resource.eras.at(since - self._clock_error(time), now + 1)

    def _clock_error(self, since):
        return 2 * self._sim.disturbances.clock_error(since, self._loop.now())

    def on_start(self, new, earlier):
        """Check an attempt after the first, given the executions that its run has had."""
        resource, failures = self._resource, new.attempt - 1
        before = [each for each in earlier if each.attempt == failures]
        began = before[0].start if before else resource.identity.created
        eras = self._eras_since(new.key, began)
        retries = [era.spec.retry for era in eras if era.spec.retry]
        self._require(any(each.limit >= failures for each in retries), "stray", new.name)
        self._require(all(each.attempt < new.attempt for each in earlier), "order", new.name)
        if not (before and retries):
            return
        last, may_be_lost = before[-1], any(each.include_lost for each in retries)
        if last.has_succeeded_in_peace() or last.end == math.inf:
            is_lost = may_be_lost and self._may_be_lost(last)
            self._require(is_lost, "twice", f"{new.name} follows an attempt that did not fail")
            return
        failed_at = min(last.end, last.told_to_stop)
        delays = [_delay(each, failures) for each in retries]
        if not (may_be_lost and self._may_be_lost(last)) and not self._was_deleted(last):
            # Kubernetes records whole seconds.
            earliest = failed_at + min(delays) - SECOND - self._clock_error(last.start)
            self._require(new.start >= earliest, "early", new.name)
        self._require(not resource.audit.is_late(new, last.end + max(delays)), "late", new.name)
        if new.key.trigger == "Schedule" and not resource.touched(new.start - PUNCTUAL, new.start):
            recent = resource.eras.at(new.start - NOTICE, new.start + 1)
            self._require(not all(era.spec.suspend for era in recent), "stray", new.name)

    def _was_deleted(self, execution):
        return execution.key in self._resource.losses.deleted_by_hand

    def _may_be_lost(self, execution):
        """A timer may begin the next attempt before any status has told of the loss."""
        if (execution.key, execution.attempt) in self.unconfirmed or self._was_deleted(execution):
            return True
        is_timers = not isinstance(execution.by, str)
        return is_timers and self._resource.touched(execution.start, self._loop.now())

    def on_result(self, key, entry):
        """Require that a run has counted its attempts, and a cause if it had any left."""
        made, executions = entry.get("attempt", 1), self._resource.audit.executions_of(key)
        if entry["result"] in ("Succeeded", "Failed"):
            true = all(each.attempt <= made for each in executions)
            self._require(true, "untrue", f"{entry['id']} had more than {made} attempts")
        if entry["result"] not in ("Failed", "Lost"):
            return
        began = min([parse_time(entry["dueTime"]), *(each.start for each in executions)])
        eras = self._eras_since(key, began)
        if eras and all(self._allows_another(era.spec.retry, entry) for era in eras):
            message = f"{entry['id']} is {entry['result']} with attempts left"
            self._require(self._had_to_end(key, entry, eras, began), "unretried", message)

    @staticmethod
    def _allows_another(retry, entry):
        is_left = retry and entry.get("attempt", 1) <= retry.limit
        return is_left and (entry["result"] == "Failed" or retry.include_lost)

    def _had_to_end(self, key, entry, eras, began):
        resource = self._resource
        if entry["result"] == "Lost" and "count" in entry:
            return True  # Nothing tells how many attempts a stretch of slots has had.
        if key.pod and resource.accounts.has_pod_stopped(key):
            return True
        if resource.losses.lacked_records(began) or self._outlasted_its_engine(key, eras):
            return True
        if key.request:
            request = self._sim.requests.of(key)
            return bool(request) and request.may_be_dropped()
        if {era.spec.concurrency_policy for era in eras} <= {Policy.QUEUE, Policy.ALLOW}:
            return False
        if key.pod or key.trigger == "Start":  # Their newer slots don't follow from their times.
            return True
        newer, first = resource.eras.next_due(key.slot)[0], resource.eras[0]
        # The first spec also has the slots from before it was accepted.
        if key.slot < first.since and (following := first.timetable.next(key.slot)):
            newer = min(newer, first.due(following))
        return newer <= self._sim.disturbances.latest_time_shown() + SECOND

    @staticmethod
    def _outlasted_its_engine(key, eras):
        """Only a run that waits is handed over, and not if it is one replica's own."""
        in_pod = {(era.spec.engine is Engine.IN_POD, era.is_on_every_replica()) for era in eras}
        allows = any(era.spec.concurrency_policy is Policy.ALLOW for era in eras)
        return len(in_pod) > 1 and (allows or key.pod)

    def check_results(self):
        """Compare `status.retries` with the attempts that were made, once nothing is active."""
        resource = self._resource
        audit, counted = resource.audit, resource.accounts.status.get("retries", 0)
        runs = [audit.executions_of(key) for key in audit.executions]
        fewest = sum(len({each.attempt for each in run}) - 1 for run in runs)
        most = sum(
            len({it.attempt for it in run if not it.has_succeeded_in_peace()}) for run in runs
        )
        if resource.touched(0, self._loop.now()) or resource.losses.deleted_by_hand:
            most = math.inf
            if any(not isinstance(each.by, str) for run in runs for each in run):
                fewest = 0  # A timer that vanishes takes its count with it.
        message = f"{counted} retries are counted, of {fewest} to {most}"
        self._require(fewest <= counted <= most, "sum", message)
