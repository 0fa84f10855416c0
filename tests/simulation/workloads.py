"""The rest of Kubernetes: Jobs, Deployments, the scheduler and kubelet, and garbage collection."""

from random import Random

from periodicjob.api.times import SECOND, parse_time
from periodicjob.manifests.inpod import TIMER_LABEL
from periodicjob.manifests.meta import controller_reference
from simulation.disturbances import TAKE_OVER
from simulation.programs import GRACE_SECONDS, TimerPod
from simulation.server import merged, name_of, owner_of, uid_of
from simulation.variables import variables_of

MISSING_IMAGE = "missing"
_KUBELET_PATIENCE = 30
"""Seconds past its grace period for which the operator waits for a pod to end."""
_INTERIM = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}


def job_result(job):
    types = (each["type"] for each in job.get("status", {}).get("conditions", ()))
    return next((each for each in types if each in ("Complete", "Failed")), None)


def _stopping(pod):
    return "deletionTimestamp" in pod["metadata"]


def _phase(pod):
    return pod["status"]["phase"]


class Workloads:
    def __init__(self, sim):
        self._sim, self._server = sim, sim.server
        self._random = Random(f"{sim.seed}/workloads")
        self.timers = {}
        self._running = {}
        self._owners = {}
        self.down_until = 0.0
        """Kubernetes' controllers and kubelets take a while to find a restarted API server."""
        self._on_dead_nodes = set()
        self._obstacles = {}
        """The disturbance that each pod is which can't start or end, by its uid."""
        sim.server.listeners[None].append(self._on_change)

    def is_down(self):
        return self._sim.loop.seconds < self.down_until

    def _when_up(self, action, *arguments):
        if self.is_down():
            self._sim.loop.at(self.down_until, self._when_up, action, *arguments)
        else:
            action(*arguments)

    def _soon(self, action, plural, body, longest=0.15):
        self._after(self._random.uniform(0.005, longest), action, plural, body)

    def _after(self, seconds, action, plural, body):
        def act():
            if current := self._server.current(plural, body):
                action(current)

        self._sim.loop.later(seconds, self._when_up, act)

    def _on_change(self, plural, event, body):
        if event == "DELETED":
            self._owners.pop(uid_of(body))
            if obstacle := self._obstacles.pop(uid_of(body), None):
                self._sim.disturbances.end(obstacle, 2)
        else:
            self._owners[uid_of(body)] = plural, body
        if (event == "DELETED" and plural != "pods") or (
            event == "ADDED" and owner_of(body) not in (None, *self._owners)
        ):
            self._sim.loop.later(self._random.uniform(0.01, 0.3), self._when_up, self._collect)
        if plural == "pods":
            if owner := self._owners.get(owner_of(body)):
                self._on_change(owner[0], "MODIFIED", owner[1])
            if _phase(body) == "Pending" and event != "DELETED":
                self._soon(self._start_pod, plural, body, 1.2)
        elif plural in ("jobs", "deployments") and event != "DELETED":
            self._soon(self._sync_job if plural == "jobs" else self._sync_deployment, plural, body)

    def _collect(self):
        for plural, body in list(self._owners.values()):
            if owner_of(body) and owner_of(body) not in self._owners:
                if plural == "pods":
                    self.delete_pod(body)
                else:
                    self._server.delete(plural, name_of(body))

    def _make_pod(self, owner, kind):
        name, template = name_of(owner), owner["spec"]["template"]
        metadata = {
            "name": f"{name}-{self._server.revision}",
            "ownerReferences": [controller_reference("v1", kind, name, uid_of(owner))],
            "annotations": {"template": str(hash(repr(template)))},
        }
        pod = merged(template, {"metadata": metadata, "status": {"phase": "Pending"}})
        self._server.create("pods", pod)

    def _sync_job(self, job):
        server, spec, status = self._server, job["spec"], dict(job.get("status", {}))
        if job_result(job):
            return
        conditions = {each["type"]: each for each in status.get("conditions", ())}

        def set_condition(kind, reason, holds="True"):
            if conditions.get(kind, {}).get("status") != holds:
                time = {"lastTransitionTime": server.timestamp()}
                conditions[kind] = {"type": kind, "status": holds, "reason": reason} | time

        if spec.get("suspend"):
            set_condition("Suspended", "JobSuspended")
        else:
            if "Suspended" in conditions:
                set_condition("Suspended", "JobResumed", "False")
            pods = server.owned("pods", job)
            # A terminating pod counts as failed.
            phases = ["Failed" if _stopping(pod) else _phase(pod) for pod in pods]
            status.setdefault("startTime", server.timestamp())
            status |= {"ready": phases.count("Running"), "succeeded": phases.count("Succeeded")}
            decided = [
                (end, conditions[it]["reason"]) for end, it in _INTERIM.items() if it in conditions
            ]
            if end := next(iter(decided), None) or self._run_job(job, status, phases):
                alive = [pod for pod in pods if _phase(pod) in ("Pending", "Running")]
                for pod in alive:
                    self.delete_pod(pod)
                if not server.old:
                    set_condition(_INTERIM[end[0]], end[1])
                if server.old or not alive:
                    set_condition(*end)
                    if (ttl := spec.get("ttlSecondsAfterFinished")) is not None:
                        self._after(ttl + 0.01, self._delete_job, "jobs", job)
        status["conditions"] = list(conditions.values()) or None
        server.patch("jobs", name_of(job), {"status": status})

    def _run_job(self, job, status, phases):
        """Return the condition and reason that the Job ends with, or else give it a pod."""
        spec, age = job["spec"], (self._sim.loop.now() - parse_time(status["startTime"])) / SECOND
        left = spec.get("activeDeadlineSeconds", float("inf")) - age
        if "Succeeded" in phases:
            return "Complete", "CompletionsReached"
        if phases.count("Failed") > spec["backoffLimit"]:
            return "Failed", "BackoffLimitExceeded"
        if left <= 0:
            return "Failed", "DeadlineExceeded"
        if set(phases) <= {"Failed"} and spec.get("parallelism", 1):
            self._make_pod(job, "Job")
        elif left < float("inf"):
            self._after(left + 0.01, self._sync_job, "jobs", job)
        return None

    def _delete_job(self, job):
        self._server.delete("jobs", name_of(job))

    def _sync_deployment(self, deployment):
        spec = deployment["spec"]
        pods = [pod for pod in self._server.owned("pods", deployment) if not _stopping(pod)]
        wanted = str(hash(repr(spec["template"])))
        old = [pod for pod in pods if pod["metadata"]["annotations"]["template"] != wanted]
        available = [pod for pod in pods if _phase(pod) == "Running"]
        if len(pods) - len(old) < spec["replicas"] and len(pods) <= spec["replicas"]:
            self._make_pod(deployment, "Deployment")
        elif spare := [p for p in old if p not in available or len(available) > spec["replicas"]]:
            self.delete_pod(spare[0])
        status = {
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": len(pods),
            "updatedReplicas": len(pods) - len(old),
            "availableReplicas": len(available),
        }
        self._server.patch("deployments", name_of(deployment), {"status": status})

    def set_state(self, pod, phase, state, **more):
        status = {"phase": phase, "containerStatuses": [{"name": "work", "state": state, **more}]}

        def publish():
            if self._server.current("pods", pod):
                self._server.patch("pods", name_of(pod), {"status": status})

        self._when_up(publish)

    def _obstruct(self, pod):
        if uid_of(pod) not in self._obstacles:
            name = self._sim.resource_of(pod).name
            self._obstacles[uid_of(pod)] = self._sim.disturbances.add(name=name)

    def _start_pod(self, pod):
        if pod["spec"].get("schedulingGates") or _phase(pod) != "Pending":
            return
        if pod["spec"]["containers"][0]["image"] == MISSING_IMAGE:
            self._obstruct(pod)
            self.set_state(pod, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
        elif TIMER_LABEL in pod["metadata"]["labels"]:
            self.timers[name_of(pod)] = TimerPod(self._sim, pod)
        elif job := self._owners.get(owner_of(pod)):
            resource = self._sim.resource_of(pod)
            execution = resource.audit.job_started(job[1], variables_of(pod))
            self._running[uid_of(pod)] = execution
            self.set_state(pod, "Running", {"running": {}})
            execution.hung = self._sim.owners[resource.name].work(
                self._random, lambda succeeded: self._end_pod(pod, int(not succeeded))
            )

    def _end_execution(self, pod, succeeded):
        if execution := self._running.pop(uid_of(pod), None):
            self._sim.resource_of(pod).audit.ended(execution, succeeded)
        return execution

    def _end_pod(self, pod, code):
        if self._end_execution(pod, not code):
            phase = "Failed" if code else "Succeeded"
            self.set_state(pod, phase, {"terminated": {"exitCode": code}})

    def running_pods(self):
        pods = [pod for pod in self._server.all("pods") if uid_of(pod) not in self._on_dead_nodes]
        return [pod for pod in pods if uid_of(pod) in self._running or name_of(pod) in self.timers]

    def lose_node_of(self, pod, seconds):
        """End its processes in silence. It is evicted after so long, and terminates for ever."""
        self._on_dead_nodes.add(uid_of(pod))
        self._obstruct(pod)
        self._end_execution(pod, False)
        if timer := self.timers.pop(name_of(pod), None):
            timer.lose_node()
        self._after(seconds, self._evict, "pods", pod)

    def _evict(self, pod):
        self.delete_pod(pod)
        grace = pod["spec"]["terminationGracePeriodSeconds"]
        self._sim.disturbances.end(
            self._obstacles[uid_of(pod)], grace + _KUBELET_PATIENCE + TAKE_OVER
        )

    def delete_pod(self, pod):
        if _stopping(pod):
            return
        if _phase(pod) != "Running":
            self.remove_pod(pod)
            return
        mark = {"deletionTimestamp": self._server.timestamp(GRACE_SECONDS + 1)}
        self._server.patch("pods", name_of(pod), {"metadata": mark})
        if execution := self._running.get(uid_of(pod)):
            execution.told_to_stop = self._sim.loop.now()
        if timer := self.timers.get(name_of(pod)):
            timer.stop(pod["spec"]["terminationGracePeriodSeconds"])
        elif uid_of(pod) not in self._on_dead_nodes:
            self._sim.loop.later(self._random.uniform(0.005, GRACE_SECONDS), self.remove_pod, pod)

    def remove_pod(self, pod):
        def remove():
            if self._server.current("pods", pod):
                self._server.delete("pods", name_of(pod))

        if uid_of(pod) not in self._on_dead_nodes:
            self._end_pod(pod, 143)
            self.timers.pop(name_of(pod), None)
            self._when_up(remove)
