"""The rules that span several fields, other than those about time."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from periodicjob.api.errors import Problem
from periodicjob.api.spec import Engine, Header, Http, InPod, Policy, Spec
from periodicjob.api.timers import MAX_LEASE_DURATION
from periodicjob.api.times import DAY, SECOND, format_duration

_MAX_SOCKET_PATH = 107


def check_fields(spec: Spec) -> Iterator[Problem]:
    if (spec.job_template is None) == (spec.http is None):
        found = "has both jobTemplate and http" if spec.http else "doesn't say what to run"
        yield Problem("spec", f"{found}; write exactly one of jobTemplate and http")
    if spec.max_active is not None and spec.concurrency_policy is not Policy.ALLOW:
        yield Problem(
            "spec.maxActive", "works only with `concurrencyPolicy: Allow`; set that, or remove it"
        )
    yield from within("spec.pendingTimeout", spec.pending_timeout, 0, 366 * DAY)
    if spec.prewarm is not None:
        yield from within("spec.prewarm", spec.prewarm, 1, 366 * DAY)
        pod = spec.job_template.load()["spec"]["template"]["spec"] if spec.job_template else {}
        if pod.get("nodeName"):
            yield Problem(
                "spec.jobTemplate.spec.template.spec.nodeName",
                "bypasses the scheduler, where prewarm holds a pod back; write a nodeSelector on "
                "kubernetes.io/hostname, or remove prewarm",
            )
    if spec.http:
        yield from _check_http(spec.http, sidecar=bool(spec.in_pod and spec.in_pod.sidecar))
    if spec.in_pod:
        yield from _check_in_pod(spec.in_pod, http=bool(spec.http))
    if spec.engine in (Engine.CRON_JOB, Engine.OPERATOR):
        for name, value in (("http", spec.http), ("inPod", spec.in_pod)):
            if value:
                yield Problem(
                    f"spec.{name}",
                    f"needs the InPod engine, and engine is {spec.engine}; remove one of the two",
                )


def within(path: str, duration: int, least: int, most: int) -> Iterator[Problem]:
    """Yield a problem if a duration is out of its range."""
    if not least <= duration <= most:
        found, low, high = map(format_duration, (duration, least, most))
        yield Problem(path, f"{found} is out of range; write {low} to {high}")


def _check_in_pod(in_pod: InPod, http: bool) -> Iterator[Problem]:
    path = "spec.inPod.leaseDuration"
    yield from within(path, in_pod.lease_duration, 2 * SECOND, MAX_LEASE_DURATION)
    if in_pod.lease_duration % SECOND:
        yield Problem(path, "a Lease counts whole seconds; write one such as 15s")
    if in_pod.sidecar and not http:
        yield Problem("spec.inPod.sidecar", "a sidecar only makes calls; write http, or remove it")
    if in_pod.sidecar and "replicas" in in_pod.model_fields_set:
        yield Problem(
            "spec.inPod.replicas", "does nothing with sidecar, where the pods are yours; remove it"
        )


def _check_http(http: Http, sidecar: bool) -> Iterator[Problem]:
    if not _has_host(http.url):
        # The URL may hold a secret, and this message reaches status.
        yield Problem(
            "spec.http.url",
            "has no valid host and port; write one like http://my-service:8080/path",
        )
    elif "@" in urlsplit(http.url).netloc:
        for index, header in enumerate(http.headers):
            if header.name.lower() == "authorization":
                yield Problem(
                    f"spec.http.headers[{index}].name",
                    "the user and password in spec.http.url set Authorization too; remove one",
                )
    yield from within("spec.http.timeout", http.timeout, 1, 7 * DAY)
    if (socket := http.unix_socket) is not None:
        path = "spec.http.unixSocket"
        if not sidecar:
            yield Problem(path, "only a sidecar can reach it; add inPod.sidecar, or remove it")
        if not socket.startswith("/") or "\0" in socket or len(socket.encode()) > _MAX_SOCKET_PATH:
            yield Problem(path, f"write an absolute path of at most {_MAX_SOCKET_PATH} bytes")
    if http.method == "HEAD" and http.expect and http.expect.body:
        yield Problem("spec.http.expect.body", "a response to HEAD has none; remove it, or use GET")
    for index, header in enumerate(http.headers):
        yield from _check_header(header, f"spec.http.headers[{index}]")


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_header(header: Header, path: str) -> Iterator[Problem]:
    if header.name.lower().startswith("periodicjob-"):
        advice = "names that start with PeriodicJob- are the timer's; choose another"
        yield Problem(f"{path}.name", advice)
    if (header.value is None) == (header.value_from is None):
        yield Problem(path, "write exactly one of value and valueFrom")
    if source := header.value_from:
        sources = source.secret_key_ref, source.config_map_key_ref, source.field_ref
        if sum(each is not None for each in sources) != 1:
            yield Problem(
                f"{path}.valueFrom",
                "write exactly one of secretKeyRef, configMapKeyRef and fieldRef",
            )
