"""What the reconciles of all resources share."""

from dataclasses import dataclass

from periodicjob.controller.cache.job_history import JobHistoryReplay
from periodicjob.controller.cache.objects import ObjectCache
from periodicjob.controller.cache.periodic_jobs import PeriodicJobCache
from periodicjob.controller.cache.requests import RequestCache
from periodicjob.controller.cache.warning_events import WarningEventCache
from periodicjob.controller.resource.request_writes import RequestWrites
from periodicjob.controller.telemetry.decisions import DecisionLog
from periodicjob.controller.telemetry.events import EventRecorder
from periodicjob.kube.client import Api
from periodicjob.kube.clock import Clock
from periodicjob.manifests.meta import Installation


@dataclass
class Services:
    """These are made when a replica becomes the leader, and last until it loses the Lease."""

    api: Api
    clock: Clock
    objects: ObjectCache
    periodic_jobs: PeriodicJobCache
    requests: RequestCache
    request_writes: RequestWrites
    job_history: JobHistoryReplay
    warnings: WarningEventCache
    events: EventRecorder
    decisions: DecisionLog
    installation: Installation
    selector: str
    """The label selector of the PeriodicJobs that this operator serves."""
    stopping: bool = False
    """The operator is shutting down, and starts no more runs."""
