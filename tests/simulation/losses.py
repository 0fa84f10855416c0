"""Which evidence was destroyed, and so which slots may be called Lost."""

import math

from periodicjob.api.names import job_name
from periodicjob.api.timers import leader_report
from periodicjob.api.times import SECOND
from periodicjob.manifests.jobs import GATE
from simulation.disturbances import TAKE_OVER
from simulation.programs import Container
from simulation.server import owner_of, uid_of
from simulation.workloads import job_result

SOMEBODY = "somebody"
"""The actor who deletes things by hand."""
_LAST_SYNC = 2 * SECOND
"""How long Kubernetes' controller may still act on a CronJob that has been suspended."""


def _is_gated(pod_spec):
    return {"name": GATE} in pod_spec.get("schedulingGates", ())


class Losses:
    def __init__(self, resource):
        self._resource, self._sim, self._loop = resource, resource.sim, resource.sim.loop
        self.deleted_by_hand = set()
        """The keys of runs whose Job somebody deleted, by itself or with its CronJob."""
        self.last_stop = 0
        """When a Job was last deleted between its release and its end."""
        self._missing = {}
        """By plural: until when a ConfigMap or Lease that somebody deleted was missing."""
        self._cleared_away = {}
        """For each run whose Job started and is gone: the resourceVersion that history must reach
        back to for its result. That is the ledger's, as it was when the Job went."""
        self._found_a_cron_job = bool(self._sim.server.find("cronjobs", resource.identity.name))
        self._released, self._meddled = set(), set()
        self._report, self._written_at, self._abandoned_reports = None, 0, []
        self._lease_deleted_in_term = None
        self._native, self._native_until = set(), -math.inf

    def on_change(self, plural, event, body):
        gone, uid = event == "DELETED", uid_of(body)
        if gone and self._sim.actor == SOMEBODY:
            self._meddled.add(uid)
            if plural in ("configmaps", "leases"):
                self._missing[plural] = math.inf
        elif self._missing.get(plural) == math.inf:
            self._missing[plural] = self._loop.now()
        if plural == "jobs":
            self._on_job(body, gone)
        elif plural == "pods" and not _is_gated(body["spec"]):
            self._released.add(owner_of(body))
        elif plural == "leases":
            self._on_lease(body, gone)
        elif plural == "cronjobs":
            self._note_native(uid, not (gone or body["spec"]["suspend"]))
        elif plural == "periodicjobs":
            self._note_native(uid, self._ledger().get("holder") == "CronJob")

    def lacked_records(self, since):
        """Whether the ConfigMap or the Lease has been missing at any time since then."""
        return any(until >= since for until in self._missing.values())

    def _ledger(self):
        return self._resource.accounts.status.get("ledger", {})

    def _note_native(self, uid, has_the_schedule):
        if self._native:
            self._native_until = self._loop.now()
        (self._native.add if has_the_schedule else self._native.discard)(uid)

    def _on_job(self, job, gone):
        spec = job["spec"]
        if not (spec.get("suspend") or _is_gated(spec["template"]["spec"])):
            self._released.add(uid_of(job))
        if gone and uid_of(job) in self._released and not job_result(job):
            self.last_stop = self._loop.now()
        if gone and (run := self._resource.audit.run_of(job)):
            if {uid_of(job), owner_of(job)} & self._meddled:
                self.deleted_by_hand.add(run[0])
            elif uid_of(job) in self._released:
                self._cleared_away[run[0]] = self._ledger().get("jobsVersion", -1)

    def _on_lease(self, lease, gone):
        """Keep each report whose author lost the Lease to a fault before it had a last word."""
        old, new, now = self._report, leader_report(lease), self._loop.now()
        if gone and uid_of(lease) in self._meddled:
            self._lease_deleted_in_term = self._ledger().get("timers", {}).get("term")
        if old == new:
            return
        if (
            old
            and old.author
            and (self._sim.actor != old.author or not new or new.fence > old.fence)
        ):
            authors = [each for each in self._sim.programs if each.name == old.author]
            if self._sim.disturbances.struck(authors, self._written_at, now):
                self._abandoned_reports.append(old)
        self._report, self._written_at = new, now

    def explains(self, key, due, before):
        """Whether that run may be Lost in the status that follows the ledger `before`."""
        if key in self.deleted_by_hand or self._timer_vanished(key, due, before):
            return True
        # An earlier resource of this name left a CronJob, which was deleted with its Jobs.
        if before.get("awaitsCronJob") or (self._found_a_cron_job and "accepted" not in before):
            return True
        now = self._loop.now()
        native_until = now if self._native else self._native_until
        error = self._sim.disturbances.clock_error(due - TAKE_OVER * SECOND, now)
        # A slot that Kubernetes passed over looks like one whose Job it has cleared away.
        was_native = due <= native_until + _LAST_SYNC + error
        # After a write that got no answer, the operator can't rule out that it has resumed them.
        has_cron_jobs = self._sim.server.find("cronjobs", self._resource.identity.name)
        was_native = was_native or (has_cron_jobs and self._resource.touched(due, due))
        # Without the spec that the CronJobs had, their slots are counted by the next one.
        if was_native and self._missing.get("configmaps", -math.inf) >= due - error:
            return True
        needed = before.get("jobsVersion", -1) if was_native else math.inf
        return self._sim.server.compacted > min(needed, self._cleared_away.get(key, math.inf))

    def _timer_vanished(self, key, due, before):
        term = before.get("timers", {}).get("term")
        if term and term == self._lease_deleted_in_term:
            return due <= self._sim.disturbances.latest_time_shown() + TAKE_OVER * SECOND
        if key.pod:
            timers = [
                each
                for each in self._sim.programs
                if isinstance(each, Container) and each.pod.digest == key.pod
            ]
            return self._sim.disturbances.struck(timers, due, self._loop.now())
        return any(_may_have_run(report, key, due) for report in self._abandoned_reports)


def _may_have_run(report, key, due):
    """Whether the author of that report had the run active, or the right to start it."""

    def find(runs):
        return [run for run in runs if (run.trigger, run.scheduled_time) == key[:2]]

    reserved, waiting = report.reserved, find(report.position.waiting)
    if find(report.record.active) or not reserved:
        return bool(find(report.record.active))
    is_ahead = waiting or key.slot > report.position.cursor
    named = any(job_name(run) in reserved.runs for run in waiting)
    return named or (is_ahead and due <= reserved.until)
