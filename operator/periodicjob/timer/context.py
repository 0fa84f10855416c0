"""What the timers of one process share."""

from collections.abc import Callable
from dataclasses import dataclass

from periodicjob.api.spec import Spec
from periodicjob.api.timers import Command
from periodicjob.kube.client import Api
from periodicjob.kube.clock import Clock
from periodicjob.timer.work import Work


@dataclass(frozen=True)
class TimerContext:
    api: Api
    clock: Clock
    namespace: str
    pod_name: str
    identity: str
    """The Lease's holderIdentity. Unlike the pod's name, it changes when the container restarts."""
    work_for: Callable[[Spec], Work | None]
    """Returns the work for a spec, or None if this pod can't do it."""
    grace: int
    """How long a run has to end: once it is signalled, or by itself when the pod is stopping."""
    command: Command | None = None
    """In a pod that runs a command: what the pod's spec says of it."""
