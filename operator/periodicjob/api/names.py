"""Names of the API, and of the objects and runs that a PeriodicJob gets."""

import hashlib
import re

from periodicjob.api.status import Run, Trigger
from periodicjob.api.times import MINUTE, SECOND

GROUP = "periodicjob.io"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "PeriodicJob"
PLURAL = "periodicjobs"
RUN_KIND = "PeriodicJobRun"
RUN_PLURAL = "periodicjobruns"

TRIGGER = f"{GROUP}/trigger"
TRIGGER_FOR = f"{GROUP}/trigger-for"
REQUESTED_BY = f"{GROUP}/requested-by"
"""On a request that the operator made: for which PeriodicJob. It runs once its status agrees."""
MADE_AS = f"{GROUP}/made-as"
"""The name that the operator gave such a request. A copy under another is an ordinary request."""
ADOPT = f"{GROUP}/adopt"
"""With "true" on a CronJob, the PeriodicJob of its name may take its Jobs and delete it."""
WAS_SUSPENDED = f"{GROUP}/was-suspended"
"""On a CronJob that has been suspended for its adoption: whether it was suspended before."""
ADOPTED_THROUGH = f"{GROUP}/adopted-through"
"""The last slot that was a CronJob's to run. Only `adopt` of release 0.1.0 writes it."""
TAKEN_BACK = f"{GROUP}/taken-back"
EJECTING_UNTIL = f"{GROUP}/ejecting-until"
"""Until this time, the operator leaves a slot that is due during a run to the CronJob."""
NAME_LABEL = f"{GROUP}/name"
"""The label on every child, Job and pod, whose value is `label_value` of the resource's name."""
CHILD_LABEL = f"{GROUP}/child"
"""The label on what the operator has made. Unlike the name label, nobody has cause to copy it."""
UNUSED_LABEL = f"{GROUP}/unused"
"""The ConfigMap's label until the first run. It tells a new resource from a wiped status."""

HELM_RELEASE = "meta.helm.sh/release-name"
HELM_POLICY = "helm.sh/resource-policy"
HELM_HOOK = "helm.sh/hook"

_HASH_LENGTH = 10
_MARKS = {Trigger.SCHEDULE: "", Trigger.MANUAL: "m", Trigger.START: "s", Trigger.BACKFILL: "b"}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[: 2 * _HASH_LENGTH]


def _hashed(name: str, limit: int, key: str) -> str:
    prefix = name.replace(".", "-")[: limit - _HASH_LENGTH - 1].rstrip("-")
    return f"{prefix}-{digest(key)[:_HASH_LENGTH]}"


def _fit(name: str, limit: int) -> str:
    """Return the name if it is a short enough DNS label, or else a prefix of it and a hash."""
    if len(name) <= limit and re.fullmatch(r"[a-z0-9-]+", name):
        return name
    return _hashed(name, limit, name)


def metadata_path(group: str, key: str) -> str:
    """Return the path of a label or an annotation, as a JSON patch writes it."""
    return f"/metadata/{group}/{key.replace('/', '~1')}"


def label_value(name: str) -> str:
    return name if len(name) <= 63 else _fit(name, 63)


def child_name(name: str) -> str:
    """Return the name of the ConfigMap, and of a timer's Deployment, Lease and RBAC objects."""
    return f"{_fit(name, 34)}-periodicjob"


def cron_job_name(name: str, index: int = 0) -> str:
    return _hashed(name, 52, f"{name}/{index}") if index else _fit(name, 52)


def native_run_id(cron_job: str, due: int) -> str:
    """Return the name that Kubernetes' CronJob controller gives the Job."""
    return f"{cron_job}-{due // MINUTE}"


def run_id(name: str, instant: int, trigger: Trigger = Trigger.SCHEDULE) -> str:
    """Return a run's id. It also names the Job, so that the API server refuses a second one."""
    time = instant if instant % SECOND else instant // SECOND
    return f"{_fit(name, 43)}-{_MARKS[trigger]}{time}"


def attempt_name(run: str, attempt: int) -> str:
    """Return the name of the Job for one attempt of the run with this id."""
    return run if attempt == 1 else f"{_fit(run, 58)}-a{attempt}"


def job_name(run: Run) -> str:
    """Return the name of the attempt that a run is making or waits for, and so of its Job."""
    return attempt_name(run.id, run.current_attempt)


def request_name(target: str, cause: str) -> str:
    """Return the name of the one request that the operator makes for a target and a cause."""
    return _hashed(target, 63, f"{target}/{cause}")
