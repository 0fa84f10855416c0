"""What a test can do with a cluster of either sort."""

import json
import os
import secrets
import sys
from abc import ABC, abstractmethod
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import urllib3
import yaml

from harness.client import Kube
from harness.programs import KUBERNETES, program
from harness.shell import ROOT, run
from harness.waiting import eventually

API_PORT = 6443
"""Where the API server listens on a node."""

_UNUSED_PORT = 9443

SHARED_FOLDERS = ("/var/lib/work", "/var/lib/ledger")
"""These are the same on both nodes, so that work can record what ran wherever it runs."""

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}


@dataclass(frozen=True)
class Options:
    node: bool = False
    """Run pods. Without a node they stay Pending, and a test may set their status."""
    second_node: bool = False
    """With a node: add another, to lose or to drain."""
    scheduler: bool = False
    """Without a node: bind pods all the same, to Node objects that the test makes up."""
    audit: bool = False
    """Record the requests of ServiceAccounts, for `Cluster.audit`."""
    version: str = KUBERNETES
    apiserver_flags: tuple[str, ...] = ()
    controller_flags: tuple[str, ...] = ()
    scheduler_flags: tuple[str, ...] = ()


class Cluster(ABC):
    """All its state is in `folder`, so any process can pick up a running one."""

    def __init__(self, folder, options):
        self.folder = folder
        self.options = options
        self.kubeconfig = folder / "kubeconfig"

    @abstractmethod
    def start(self, owner=None):
        """With `owner`, a locked file, the cluster need not outlive that lock."""

    @abstractmethod
    def stop(self): ...

    @abstractmethod
    def is_running(self): ...

    @abstractmethod
    def on_node(self, *command, node=None, **options):
        """Run a command among a node's processes and on its network, and return its output.

        `node` is one of `nodes`, by default the first.
        """

    @abstractmethod
    def lose_second_node(self):
        """End the second node's kubelet and containers for good, unannounced. Its Node stays."""

    @abstractmethod
    def build_image(self, folder, name, dockerfile="Dockerfile"):
        """Build an image and put it on the nodes. Returns its full name, tagged by its content.

        It may start from `scratch`, `debian:13-slim` or `localhost/NAME` of an earlier build.
        """

    @abstractmethod
    def _signal_apiserver(self, signal): ...

    @abstractmethod
    def _kill_apiserver(self): ...

    @abstractmethod
    def _start_apiserver(self): ...

    @property
    def nodes(self):
        """The names of the nodes that run pods. The control plane is on the first."""
        return self._node_names[: self.options.node + self.options.second_node]

    @cached_property
    def kube(self):
        return Kube(self.kubeconfig)

    @cached_property
    def env(self):
        """The environment in which kubectl, helm and periodicjob find this cluster."""
        tools = program("kubectl", "kubernetes-client"), program("helm", "kubernetes-helm")
        folders = [Path(sys.executable).parent, *(tool.parent for tool in tools)]
        path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
        cache = str(self.folder / "kubectl-cache")
        return dict(os.environ, PATH=path, KUBECONFIG=str(self.kubeconfig), KUBECACHEDIR=cache)

    def env_in(self, namespace):
        """The same environment with another default namespace."""
        config = yaml.safe_load(self.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = namespace
        file = self.folder / f"kubeconfig-{namespace}"
        file.write_text(yaml.safe_dump(config))
        return {**self.env, "KUBECONFIG": str(file)}

    def run(self, *command, **options):
        """Run any command against the cluster, and return the completed process."""
        return run(*command, **{"env": self.env, **options})

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options).stdout

    def helm(self, *arguments, **options):
        return self.run("helm", *arguments, **options).stdout

    def install_crd(self):
        """Install both CRDs, and wait until every client can use them."""
        self.kubectl("apply", "-f", ROOT / "crds")
        for short_name in "pj", "pjr":
            self._wait_until_served(short_name)

    def _wait_until_served(self, short_name):
        eventually(lambda: self.kube.list(short_name, limit=1) is not None)
        # kubectl has cached the API's names from before the CRD. This command renews that cache.
        eventually(lambda: short_name in self.kubectl("api-resources", check=False).split())
        # The API server publishes the schema a moment after it serves the resource.
        eventually(lambda: self.kubectl("explain", short_name, check=False))

    def build_operator_image(self):
        return self.build_image(ROOT, "periodicjob")

    def new_namespace(self, prefix="test", labels=None):
        """Returns a client for it, once it can take pods."""
        name = f"{prefix}-{secrets.token_hex(3)}"
        metadata = {"name": name, "labels": labels or {}}
        self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        kube = self.kube.within(name)
        eventually(lambda: kube.get("ServiceAccount", "default"), interval=0.02)
        return kube

    def kubeconfig_for(self, namespace, account):
        """A kubeconfig file that acts as a ServiceAccount."""
        path = self.kube.path("ServiceAccount", account, namespace) + "/token"
        answer = self.kube.request("POST", path, {"spec": {"expirationSeconds": 86400}})
        config = yaml.safe_load(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": answer["status"]["token"]}
        config["contexts"][0]["context"]["namespace"] = namespace
        file = self.folder / f"kubeconfig-{namespace}-{account}-{secrets.token_hex(3)}"
        file.write_text(yaml.safe_dump(config))
        return file

    def audit(self, user=None, namespace=None):
        """Kubernetes' audit events, oldest first: verb, objectRef, user, responseStatus...

        A watch has two, one at each end.
        """
        with (self.folder / "audit/log").open() as log:
            wanted = (line for line in log if (user or "") in line and (namespace or "") in line)
            events = [json.loads(line) for line in wanted if line.endswith("\n")]
        return [
            event
            for event in events
            if user in (None, event["user"]["username"])
            and namespace in (None, event.get("objectRef", {}).get("namespace"))
        ]

    # Faults. A `pod` is the object, and `container` defaults to its first.

    def kill_container(self, pod, container=None):
        """Raises LookupError if the pod's status names no container that is running."""
        task, tasks = _container_id(pod, container), ("ctr", "--namespace=k8s.io", "tasks")
        if task not in self._beside(pod, *tasks, "list", "--quiet"):
            raise LookupError(f"container {task} has gone")
        self._beside(pod, *tasks, "kill", "--signal=SIGKILL", task)

    def processes(self, pod, container=None):
        """The IDs that the container's processes have on its node, its first one first."""
        task = _container_id(pod, container)
        tasks = self._beside(pod, "ctr", "--namespace=k8s.io", "tasks", "list").splitlines()
        first = next(line.split()[1] for line in tasks if line.startswith(task))
        others = self._beside(pod, "pgrep", "--ns", first, "--nslist", "mnt").split()
        return [first, *(pid for pid in others if pid != first)]

    @contextmanager
    def frozen(self, pod, container=None):
        pids = self.processes(pod, container)
        try:
            # Short-lived ones may be gone already.
            self._beside(pod, "kill", "-STOP", *pids, check=False)
            yield
        finally:
            self._beside(pod, "kill", "-CONT", *pids, check=False)

    @contextmanager
    def cut_off(self, pod):
        """The pod's packets to the API server vanish."""
        with self._dropping(pod["status"]["podIP"], API_PORT, pod["spec"]["nodeName"]):
            yield

    @contextmanager
    def hanging_port(self):
        """Give a port of 127.0.0.1, as the API server sees it, on which requests get no answer."""
        with self._dropping("127.0.0.1", _UNUSED_PORT):
            yield _UNUSED_PORT

    @contextmanager
    def cordoned(self, node):
        self.kubectl("cordon", node)
        try:
            yield
        finally:
            self.kubectl("uncordon", node)

    def drain(self, node):
        """Evict the node's pods, wait until they are gone, and leave it cordoned."""
        self.kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=3m")

    @contextmanager
    def api_paused(self):
        """Requests hang, the test's own too. Needs the `disruptive` or `own_cluster` marker."""
        self._signal_apiserver("STOP")
        try:
            yield
        finally:
            self._signal_apiserver("CONT")

    @contextmanager
    def api_stopped(self):
        """Kill the API server, and at the end start it again and wait until it is ready.

        Connections are refused meanwhile, and the history of watches is lost. On kind, Docker's
        proxy may accept a connection from the host and then close it. Kubernetes' controllers can
        take a minute more to reconnect, so prefer the `own_cluster` marker to `disruptive`.
        """
        self._kill_apiserver()
        try:
            yield
        finally:
            self._start_apiserver()
            eventually(self._api_is_ready, 180)

    @contextmanager
    def _dropping(self, source, port, node=None):
        def change_rules(verb):
            rule = "--source", source, "--protocol", "tcp", "--dport", port, "--jump", "DROP"
            for chain in "INPUT", "FORWARD":
                # This table comes before the one in which kube-proxy accepts packets.
                self.on_node("iptables", "--wait", "--table=mangle", verb, chain, *rule, node=node)

        change_rules("--insert")
        try:
            yield
        finally:
            change_rules("--delete")

    def _beside(self, pod, *command, **options):
        return self.on_node(*command, node=pod["spec"]["nodeName"], **options)

    def _api_is_ready(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self.kube.request("GET", "/readyz")

    def _prepare_audit(self, seen_as):
        """The API server's flags, given where it sees the audit folder."""
        (self.folder / "audit").mkdir()
        (self.folder / "audit/policy").write_text(json.dumps(AUDIT_POLICY))
        (self.folder / "audit/log").touch()
        flags = [f"--audit-policy-file={seen_as}/policy", f"--audit-log-path={seen_as}/log"]
        return [*flags, "--audit-log-maxsize=10000"] if self.options.audit else []


def _container_id(pod, container):
    name = container or pod["spec"]["containers"][0]["name"]
    statuses = pod["status"]["containerStatuses"] + pod["status"].get("initContainerStatuses", [])
    return next(each for each in statuses if each["name"] == name)["containerID"].split("//")[1]
