"""Other tests prove nothing unless the faults that they inject are real."""

import socket
from functools import partial
from urllib.parse import urlsplit

import pytest
import yaml

from harness import consistently, eventually, job_template
from harness.cluster import SHARED_FOLDERS
from harness.local import LocalCluster

API = "kubernetes.default.svc.cluster.local", 443


def start_pod(kube, script, name="probe", **pod):
    spec = job_template(script, pod=pod)["spec"]["template"]["spec"]
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    eventually(lambda: kube.get("Pod", name)["status"]["phase"] == "Running")
    eventually(lambda: kube.logs(name))
    return kube.get("Pod", name)


def start_probe(kube, host, port, name="probe", **pod):
    """Start a pod that connects again and again. `reaches` tells its latest result."""
    connect = f"nc -w 1 {host} {port} -e true"
    script = f"while :; do {connect} && echo up || echo down; sleep 0.2; done"
    return start_pod(kube, script, name, **pod)


def reaches(kube, name="probe"):
    return kube.logs(name).split()[-1] == "up"


def test_freezing_stops_children_too_and_killing_ends_the_container(cluster, kube):
    pod = start_pod(kube, "(while :; do echo tick; sleep 0.1; done) & wait")
    with cluster.frozen(pod):
        before = kube.logs("probe")
        consistently(lambda: len(kube.logs("probe")) <= len(before + "tick\n"), 1)
    eventually(lambda: len(kube.logs("probe")) > len(before) + 20)

    cluster.kill_container(pod)
    ended = eventually(
        lambda: kube.get("Pod", "probe")["status"]["containerStatuses"][0]["state"]["terminated"]
    )
    assert ended["exitCode"] == 137


def test_a_pod_that_is_cut_off_cannot_reach_the_api(cluster, kube):
    pod = start_probe(kube, *API)
    eventually(lambda: reaches(kube))
    with cluster.cut_off(pod):
        eventually(lambda: not reaches(kube))
    eventually(lambda: reaches(kube))


@pytest.mark.long
@pytest.mark.own_cluster(second_node=True)
def test_the_second_node_reaches_the_first_and_dies_with_its_pods(cluster, kube):
    first, second = cluster.nodes
    for here, there in (first, second), (second, first):
        server = start_pod(kube, "echo; httpd -f -p 80", f"server-{here}", nodeName=here)
        start_probe(kube, server["status"]["podIP"], 80, f"from-{there}", nodeName=there)
        eventually(partial(reaches, kube, f"from-{there}"))
    pod = start_probe(kube, *API, nodeName=second)
    eventually(lambda: reaches(kube))
    with cluster.cut_off(pod):
        eventually(lambda: not reaches(kube))

    folder = SHARED_FOLDERS[0]
    ticking = f"while :; do echo >>{folder}/ticks; sleep 0.1; done"
    cluster.on_node(
        "sh", "-c", f"setsid sh -c '{ticking}' </dev/null >/dev/null 2>&1 &", node=second
    )

    def ticks():
        return len(cluster.on_node("cat", f"{folder}/ticks", check=False))

    eventually(ticks)
    cluster.lose_second_node()
    eventually(lambda: not reaches(kube, f"from-{first}"))
    last = ticks()
    kube.delete("Pod", "probe", gracePeriodSeconds=1)
    consistently(lambda: kube.find("Pod", "probe") and ticks() == last, 4, interval=0.5)
    assert kube.find("Node", second)


@pytest.mark.disruptive
def test_a_paused_api_server_does_not_answer(cluster, kube):
    with cluster.api_paused():
        answer = cluster.run("kubectl", "get", "--raw=/readyz", "--request-timeout=1s", check=False)
    assert answer.returncode == 1
    assert kube.request("GET", "/readyz") == "ok"


@pytest.mark.parametrize(
    "_",
    [
        pytest.param(None, marks=pytest.mark.own_cluster(node=True), id="node"),
        pytest.param(None, marks=pytest.mark.own_cluster(node=False), id="bare"),
    ],
)
def test_a_stopped_api_server_refuses_connections_and_forgets_history(cluster, kube, _):
    def create(name):
        made = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
        return made["metadata"]["resourceVersion"]

    def changes_since(version):
        watch = f"{kube.path('ConfigMap')}?watch=1&timeoutSeconds=1&resourceVersion={version}"
        return cluster.kubectl("get", "--raw", watch)

    version = create("first")
    create("second")
    assert '"name":"second"' in changes_since(version)

    [config] = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"]
    server = urlsplit(config["cluster"]["server"])
    with cluster.api_stopped():
        assert cluster.run("kubectl", "get", "--raw=/readyz", check=False).returncode == 1
        if isinstance(cluster, LocalCluster):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((server.hostname, server.port))
    assert kube.get("ConfigMap", "second")
    assert "too old resource version" in changes_since(version)


def test_a_hanging_port_neither_answers_nor_refuses(cluster):
    with cluster.hanging_port() as port:
        connect = f"timeout 1 bash -c ': </dev/tcp/127.0.0.1/{port}'; echo $?"
        assert cluster.on_node("sh", "-c", connect) == "124\n"


def test_the_audit_log_has_the_requests_of_service_accounts(cluster, namespace):
    kubeconfig = cluster.kubeconfig_for(namespace, "default")
    cluster.kubectl("get", "secrets", f"--kubeconfig={kubeconfig}", check=False)
    [event] = eventually(
        lambda: cluster.audit(f"system:serviceaccount:{namespace}:default", namespace)
    )
    assert (event["verb"], event["responseStatus"]["code"]) == ("list", 403)
