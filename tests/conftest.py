"""The fixtures, markers and switches that harness/__init__.py describes."""

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from harness import Operator, Options
from harness.launch import kept_home, temporary_home
from harness.programs import KUBERNETES, Unavailable
from harness.session import Session

HOME = pytest.StashKey[Path]()
SESSION = pytest.StashKey[Session]()
EVIDENCE = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--kubernetes", default=KUBERNETES, help="The version of Kubernetes.")


def pytest_configure(config):
    config.addinivalue_line("markers", "disruptive: runs alone on its suite's cluster")
    config.addinivalue_line("markers", "long: takes minutes of CPU, so `make test` leaves it out")
    config.addinivalue_line("markers", "own_cluster(**options): gets a cluster to itself")
    if hasattr(config, "workerinput"):
        home = Path(config.workerinput["home"])
    else:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        home = stack.enter_context(temporary_home())
    kept = kept_home(config.getoption("cluster_name")) if config.getoption("keep_cluster") else None
    config.stash[HOME] = home
    config.stash[SESSION] = Session(home, kept)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["home"] = str(node.config.stash[HOME])


def pytest_collection_modifyitems(items):
    """Tests that need no cluster come last, to use the cores while the final slow ones wait."""
    items.sort(
        key=lambda item: (
            "cluster" not in item.fixturenames,
            item.path.parent.name != "e2e",
            bool(item.get_closest_marker("disruptive")),
        )
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Outermost, so that waiting for a turn does not count towards the test's timeout."""
    item.stash[EVIDENCE] = {}
    if "cluster" not in item.fixturenames or item.get_closest_marker("own_cluster"):
        return (yield)
    alone = bool(item.get_closest_marker("disruptive"))
    with item.config.stash[SESSION].turn(item.path.parent.name, alone):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(Unavailable) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = str(item.path), item.location[1], str(call.excinfo.value)
    if report.failed and report.when != "teardown":
        for title, gather in item.stash[EVIDENCE].items():
            try:
                report.sections.append((title, gather()[-12_000:]))
            except Exception as error:
                report.sections.append((title, f"not available: {error!r}"))
    return report


@pytest.fixture
def evidence(request):
    """Titles, each with a function whose text is shown if the test fails."""
    return request.node.stash[EVIDENCE]


@pytest.fixture(scope="session")
def session(pytestconfig):
    return pytestconfig.stash[SESSION]


@pytest.fixture
def cluster_options(pytestconfig):
    return Options(
        version=pytestconfig.getoption("kubernetes"),
        audit=True,
        # At its default rate, the controller manager would make tests wait for each other.
        controller_flags=("--kube-api-qps=500", "--kube-api-burst=500"),
    )


@pytest.fixture
def cluster(request, session, cluster_options):
    if marker := request.node.get_closest_marker("own_cluster"):
        with session.own_cluster(replace(cluster_options, **marker.kwargs)) as own:
            yield own
    else:
        yield session.shared_cluster(cluster_options)


@pytest.fixture
def kube(request, cluster, evidence):
    prefix = re.sub("[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
    kube = cluster.new_namespace(prefix[:24].strip("-"))
    evidence["statuses"] = lambda: yaml.safe_dump(
        {each["metadata"]["name"]: each.get("status") for each in kube.list("pj", limit=10)}
    )
    evidence["objects"] = lambda: cluster.kubectl(
        "get", "--namespace", kube.namespace, "events,cronjobs,jobs,pods,leases"
    )
    yield kube
    # The namespace controller waits some seconds first, and schedules would run on meanwhile.
    kube.delete("PeriodicJob")
    if kube.find("Namespace", kube.namespace):
        kube.delete("Namespace", kube.namespace)


@pytest.fixture
def namespace(kube):
    return kube.namespace


@pytest.fixture
def start_operator(cluster, namespace, evidence):
    """Takes the arguments of `Operator`. Those of one test share a Lease."""
    started = []

    def start(*arguments, wait=True, **options):
        operator = Operator(cluster, namespace, *arguments, **options)
        evidence[f"log of {operator.identity}"] = operator.log
        started.append(operator)
        return operator.start(wait)

    yield start
    for operator in started:
        if operator.process:
            operator.kill()
