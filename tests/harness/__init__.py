"""Real clusters for the tests, the benchmarks and the demo.

A cluster is kind where a Docker engine runs, and otherwise made of local programs, which needs
root on Debian or Ubuntu. Programs and images are kept in ~/.cache/periodicjob.

Fixtures (tests/conftest.py)
    cluster          Shared by a suite's workers, with the CRDs. tests/cluster has a control plane
                     and no pods; tests/e2e has a node as well.
    kube             A client whose default namespace is new for this test; `namespace` names it.
    operator         tests/cluster: an `Operator` subprocess that watches this test's namespace
                     alone, so the test may stop, kill or freeze it. tests/e2e: the shared Helm
                     `Release`, which watches every namespace.
    start_operator   Starts further subprocesses: `start_operator("--selector", "a=b")`.
    image            tests/e2e: the name of the image built from the working tree, on the node.

Markers
    disruptive       The test disturbs what others share (the API server, the Release), so it runs
                     alone and last. It must leave both as it found them.
    own_cluster(...) The test gets a cluster to itself. Keywords are fields of `Options`.

Faults (methods of `Cluster`)
    kill_container, frozen, cut_off     Of one pod.
    api_paused, api_stopped             The API server hangs, or is killed and started again.
    drain, lose_second_node             With `own_cluster(second_node=True)`; see `nodes`.

Switches
    -n 6                                Tests mostly wait, so use more workers than cores.
    --keep-cluster --cluster-name NAME  Leave the clusters up, and reuse them in the next run.
                                        `make stop NAME=NAME` ends them.
    --kubernetes 1.30                   Another version of Kubernetes.

Without a cluster the tests are skipped, unless CI is set in the environment.

A script uses `with temporary_cluster(Options(node=True)) as cluster`, with tests/ on its path.
"""

from harness.client import ApiError, Kube
from harness.cluster import Cluster, Options
from harness.images import BUSYBOX, MISSING_IMAGE
from harness.launch import temporary_cluster
from harness.manifests import condition, job_template, periodic_job, run_request
from harness.operator import Operator
from harness.release import Release
from harness.shell import ROOT, run
from harness.waiting import consistently, eventually

__all__ = [
    "BUSYBOX",
    "MISSING_IMAGE",
    "ROOT",
    "ApiError",
    "Cluster",
    "Kube",
    "Operator",
    "Options",
    "Release",
    "condition",
    "consistently",
    "eventually",
    "job_template",
    "periodic_job",
    "run",
    "run_request",
    "temporary_cluster",
]
