"""`make demo`."""

import shlex
import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from harness.cluster import Options
from harness.launch import cluster_in, kept_home
from harness.release import Release
from harness.shell import ROOT
from harness.waiting import eventually

_ADVICE = """
The cluster stays up until `make stop`. To poke at it, in any terminal:

  . {env}
  kubectl get pj,pjr
  kubectl periodicjob status failing
  kubectl periodicjob history flaky
  kubectl periodicjob logs after-flaky
  kubectl periodicjob logs heartbeat
  kubectl periodicjob trigger hello --wait
  kubectl edit pj poll
"""


def demo_cluster():
    return cluster_in(kept_home("demo") / "cluster", Options(node=True))


def run_demo():
    console = Console(highlight=False, markup=False, soft_wrap=True)
    cluster = demo_cluster()
    console.print("Starting a cluster")
    if not cluster.is_running():
        cluster.start()
    console.print("Building the image, which takes a few minutes the first time")
    image = cluster.build_operator_image()
    console.print("Installing the chart")
    Release(cluster, image).install()
    console.print("Applying examples/")
    cluster.kubectl("apply", "-f", ROOT / "examples")

    env = kept_home("demo") / "env"
    exports = (
        f"export {name}={shlex.quote(cluster.env[name])}\n" for name in ("KUBECONFIG", "PATH")
    )
    env.write_text("".join(exports))
    console.print(_ADVICE.format(env=env))
    with suppress(KeyboardInterrupt):
        (_watch if console.is_terminal else _show_once)(cluster, console)


def _watch(cluster, console):
    with Live(console=console, auto_refresh=False) as live:
        while True:
            view = f"{_overview(cluster)}\nCtrl-C leaves this view."
            live.update(Text(view, no_wrap=True), refresh=True)
            time.sleep(1)


def _show_once(cluster, console):
    console.print("Waiting for each example's first result")
    eventually(lambda: all("lastRun" in each["status"] for each in cluster.kube.list("pj")), 180, 1)
    console.print(_overview(cluster))


def _overview(cluster):
    """The PeriodicJobs, the attempts of `flaky`, and the newest requests, which its chain makes."""

    def table(*arguments):
        # Ctrl-C is for us, and must not look like a failure of kubectl.
        return cluster.kubectl("get", *arguments, start_new_session=True)

    def newest(title, count, *arguments):
        rows = table(*arguments, "--sort-by=.metadata.creationTimestamp").splitlines(keepends=True)
        return "".join([f"\n{title}\n", *rows[:1], *rows[1:][-count:]]) if rows else ""

    attempts = newest("Attempts of flaky:", 3, "jobs", "--selector=periodicjob.io/name=flaky")
    return table("pj") + attempts + newest("Requests, which its successes make:", 2, "pjr")
