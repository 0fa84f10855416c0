"""Finding the API server and the credentials for it."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

lazy from kubernetes import client, config

from periodicjob.api.base import Json
from periodicjob.kube.errors import ConfigError
from periodicjob.kube.proxies import proxy_for
lazy from periodicjob.kube.kubeconfig import choose  # Timer pods do without its YAML parser.

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TOKEN_SECONDS = 30


@dataclass(frozen=True)
class Credentials:
    server: str
    read_tls: Callable[[], ssl.SSLContext]
    """Reads the certificates from their files again, because they rotate."""
    read_authorization: Callable[[], str | None]
    namespace: str
    server_name: str | None = None
    proxy: str | None = None
    impersonation: tuple[tuple[str, str], ...] = ()
    """Headers for every request."""


class Authorization:
    """The header's value, read again now and then because tokens rotate."""

    def __init__(self, credentials: Credentials) -> None:
        self._read = credentials.read_authorization
        self._headers: dict[str, str] = {}
        self._good_until = 0.0

    def headers(self) -> dict[str, str]:
        if time.monotonic() >= self._good_until:
            value = self._read()
            self._headers = {"Authorization": value} if value else {}
            self._good_until = time.monotonic() + _TOKEN_SECONDS
        return self._headers

    def expire(self) -> None:
        self._good_until = 0.0


def _tls_reader(
    authority: Path | str | None,
    certificate: str | None = None,
    key: str | None = None,
    verify: bool = True,
) -> Callable[[], ssl.SSLContext]:
    """Raise if the files are unusable now. If they are later, the reader keeps what it had."""

    def build() -> ssl.SSLContext:
        tls = ssl.create_default_context(cafile=authority)
        # Python 3.13 demands extensions that the CAs of many clusters lack, and kubectl does not.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # Like kubectl, trust the given authority even if it is an intermediate one.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if not verify:
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
        if certificate:
            tls.load_cert_chain(certificate, key)
        return tls

    last = build()

    def read() -> ssl.SSLContext:
        nonlocal last
        with suppress(OSError):
            last = build()
        return last

    return read


def _bearer(file: Path) -> str:
    return "Bearer " + file.read_text().strip()


def in_cluster(folder: Path = SERVICE_ACCOUNT_FOLDER) -> Credentials:
    """Without the kubernetes package, which would double a timer pod's memory."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    return Credentials(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        read_tls=_tls_reader(folder / "ca.crt"),
        read_authorization=lambda: _bearer(folder / "token"),
        namespace=(folder / "namespace").read_text().strip(),
    )


def load(
    kubeconfig: str | None = None, context: str | None = None, *, proxy_in_pod: bool = True
) -> Credentials:
    """Choose as kubectl does: a kubeconfig's context, or in a pod without one, its ServiceAccount.

    Unless `proxy_in_pod`, the proxy variables do not apply to the ServiceAccount's cluster.
    """
    choice, pod_namespace = choose(kubeconfig, context), _pod_namespace()
    try:
        if choice:
            namespace = choice.namespace or pod_namespace or "default"
            return _from_kubeconfig(choice.cluster, choice.user, namespace)
        if pod_namespace:
            own = in_cluster(SERVICE_ACCOUNT_FOLDER)
            proxy = proxy_for(own.server) if proxy_in_pod else None
            return replace(own, namespace=pod_namespace, proxy=proxy)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"the cluster's address or credentials are unusable: {error}") from None
    raise ConfigError("no kubeconfig sets a current context")


def _pod_namespace() -> str | None:
    """Return None outside a pod, and in one that has no token."""
    address = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (all(address) and (SERVICE_ACCOUNT_FOLDER / "token").is_file()):
        return None
    file = SERVICE_ACCOUNT_FOLDER / "namespace"
    stored = file.read_text().strip() if file.is_file() else ""
    return os.environ.get("POD_NAMESPACE") or stored or "default"


def _from_kubeconfig(cluster: Json, user: Json, namespace: str) -> Credentials:
    server = str(cluster["server"]).rstrip("/")
    if "://" not in server:
        server = f"http://{server}"
    # kubectl sends no credentials in the clear.
    login = user if server.startswith("https:") else {}
    found = _log_in(cluster | {"server": server}, login)
    if found.ssl_ca_cert and not found.verify_ssl:
        raise ConfigError(
            "a cluster cannot have certificate-authority and insecure-skip-tls-verify"
        )

    def read_authorization() -> str | None:
        # The client reads a token's file only once, where kubectl follows its rotation.
        if file := login.get("tokenFile"):
            return _bearer(Path(file))
        token: str | None = found.get_api_key_with_prefix("BearerToken")
        return token

    if not (read_authorization() or found.cert_file) and "exec" in login:
        raise ConfigError(f"the plugin {login['exec'].get('command')} gave no credentials")
    return Credentials(
        server=server,
        read_tls=_tls_reader(found.ssl_ca_cert, found.cert_file, found.key_file, found.verify_ssl),
        read_authorization=read_authorization,
        namespace=namespace,
        server_name=cluster.get("tls-server-name"),
        proxy=proxy_for(server, cluster.get("proxy-url")),
        impersonation=tuple(_impersonation(user)),
    )


def _log_in(cluster: Json, user: Json) -> Any:
    """Have the kubernetes package decode the certificates and run any credential plugin."""
    found = client.Configuration()
    only = {
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    try:
        config.kube_config.KubeConfigLoader(only, "only").load_and_set(found)
    except config.ConfigException as error:
        raise ConfigError(f"the kubeconfig is unusable: {error}") from None
    return found


def _impersonation(user: Json) -> Iterator[tuple[str, str]]:
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            yield header, str(user[key])
    for group in user.get("as-groups", []):
        yield "Impersonate-Group", str(group)
    for key, values in dict(user.get("as-user-extra", {})).items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", str(value)
