"""Work that records what ran, apart from anything that the operator says."""

import base64
import json
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from harness import MISSING_IMAGE, ApiError, job_template
from harness.manifests import end_pod
from harness.timers import seconds as instant


@dataclass
class Ran:
    name: str
    id: str
    start: float
    told: float | None
    """The time in the variable SLOT."""
    end: float | None = None
    env: dict = field(default_factory=dict)
    """Its variables, if its template was made with `tells`."""

    @property
    def slot(self):
        """None unless the schedule asked for it. Kubernetes counts minutes, to the due time."""
        number = self.id.rsplit("-", 1)[1]
        if not number.isdecimal():
            return None
        return int(number) * {8: 60_000, 10: 1000, 13: 1}[len(number)] / 1000


class RealWork:
    """Shell scripts that write to a file on the node.

    A run exits with `exit_code`, unless it is at least attempt `heals_at` or has the variable HEAL.
    """

    def __init__(self, cluster, kube):
        self._cluster, self._folder = cluster, f"/var/lib/work/{kube.namespace}"
        self._lock, self._read, self._runs = threading.Lock(), 0, []
        # busybox's date has no fractions of a second, so the work notes the node's uptime.
        uptime, _, now = cluster.on_node("sh", "-c", "cat /proc/uptime; date +%s.%N").split()
        self._boot = float(now) - float(uptime)
        cluster.on_node("mkdir", "-p", self._folder)

    def template(
        self,
        seconds=0,
        exit_code=0,
        hold=False,
        container=None,
        pod=None,
        job=None,
        tells=False,
        heals_at=1000,
    ):
        script = (
            "note() { read uptime rest </proc/uptime; "
            'echo "$1 $PERIODICJOB_NAME $PERIODICJOB_RUN_ID $uptime $SLOT" >>/work/log; }; '
            "trap 'note end; exit 143' TERM; note start; "
            + (
                'echo "env - $PERIODICJOB_RUN_ID 0 $(env -0 | base64 -w0)" >>/work/log; '
                if tells
                else ""
            )
            + ("until [ -e /work/$PERIODICJOB_NAME ]; do sleep 0.5; done; " if hold else "")
            + f"sleep {seconds}; note end; "
            + f'[ -n "$HEAL" -o "${{PERIODICJOB_ATTEMPT:-1}}" -ge {heals_at} ] || exit {exit_code}'
        )
        mount = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
        volume = {"volumes": [{"name": "work", "hostPath": {"path": self._folder}}]}
        return job_template(
            script, container=mount | (container or {}), pod=volume | (pod or {}), job=job
        )

    def release(self, name):
        self._cluster.on_node("touch", f"{self._folder}/{name}")

    def runs(self):
        with self._lock:
            if time.monotonic() > self._read + 0.5:
                self._runs, self._read = self._parse(), time.monotonic()
            return self._runs

    def _parse(self):
        runs, latest = [], {}
        for line in self._cluster.on_node("cat", f"{self._folder}/log", check=False).splitlines():
            word, name, id, uptime, *told = line.split()
            at = self._boot + float(uptime)
            if word == "start":
                latest[id] = Ran(name, id, at, instant(told[0]) if told else None)
                runs.append(latest[id])
            elif word == "env":
                entries = base64.b64decode(told[0]).decode().split("\0")
                latest[id].env = dict(each.split("=", 1) for each in entries if each)
            else:
                latest[id].end = at
        return runs

    def close(self):
        pass


class PretendWork:
    """Stands in for the scheduler and the kubelet, and runs each pod that no gate holds back."""

    def __init__(self, cluster, kube):
        self._kube, self._runs, self._released, self._gone = kube, {}, set(), set()
        command = "kubectl", "get", "--raw", kube.path("Pod") + "?watch=true"
        self._watch = subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE)
        threading.Thread(target=self._follow, daemon=True).start()

    def template(
        self,
        seconds=0,
        exit_code=0,
        hold=False,
        container=None,
        pod=None,
        job=None,
        tells=False,
        heals_at=1000,
    ):
        template = job_template(container=container, pod=pod, job=job)
        plan = json.dumps([seconds, exit_code, hold, heals_at])
        template["spec"]["template"]["metadata"] = {"annotations": {"pretend": plan}}
        return template

    def release(self, name):
        self._released.add(name)

    def runs(self):
        return list(self._runs.values())

    def close(self):
        self._gone.update(self._runs)
        self._watch.kill()
        self._watch.wait()

    def _follow(self):
        with self._watch.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):
                    self._see(**json.loads(line))

    def _see(self, type, object):
        pod, meta = object, object["metadata"]
        uid, container = meta["uid"], pod["spec"]["containers"][0]
        plan = meta.get("annotations", {}).get("pretend")
        job = meta.get("labels", {}).get("batch.kubernetes.io/job-name")
        held = pod["spec"].get("schedulingGates") or container["image"] == MISSING_IMAGE
        if type == "DELETED" or "deletionTimestamp" in meta:
            self._gone.add(uid)
            if ran := self._runs.get(uid):
                ran.end = ran.end or time.time()
        elif plan and job and not held and uid not in self._runs:
            env = {e["name"]: e.get("value", "").replace("$$", "$") for e in container["env"]}
            told = instant(env["SLOT"]) if "SLOT" in env else None
            self._runs[uid] = Ran(
                env["PERIODICJOB_NAME"],
                env["PERIODICJOB_RUN_ID"] or job,
                time.time(),
                told,
                env=env,
            )
            threading.Thread(target=self._run, args=(pod, *json.loads(plan)), daemon=True).start()

    def _run(self, pod, seconds, exit_code, hold, heals_at):
        uid = pod["metadata"]["uid"]
        ran = self._runs[uid]
        if ran.env.get("HEAL") or int(ran.env.get("PERIODICJOB_ATTEMPT", 1)) >= heals_at:
            exit_code = 0
        with suppress(ApiError):  # The pod may be deleted at any time.
            if hold or seconds:
                set_container(self._kube, pod, "Running", {"running": {}})
            while hold and ran.name not in self._released and uid not in self._gone:
                time.sleep(0.1)
            time.sleep(seconds)
            if uid not in self._gone:
                ran.end = time.time()
                end_pod(self._kube, pod, exit_code)


def set_container(kube, pod, phase, state):
    first = pod["spec"]["containers"][0]
    container = {"name": first["name"], "image": first["image"], "imageID": "", "state": state}
    container |= {"ready": False, "restartCount": 0}
    status = {"phase": phase, "containerStatuses": [container]}
    kube.patch("Pod", pod["metadata"]["name"], {"status": status}, "status")
