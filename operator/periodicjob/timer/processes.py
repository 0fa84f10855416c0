"""Child processes: starting them, reaping them, and ending those that a run leaves behind."""

import asyncio
import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.01


@dataclass(eq=False)
class ProcessTree:
    """A process in a session of its own, and all that descend from it."""

    pid: int
    env_marker: bytes
    """An entry of their environment, which identifies those that have left the session."""
    exited: asyncio.Future[int] = field(default_factory=asyncio.Future)
    """The first process's exit code, or minus its signal."""

    def signal(self, number: int) -> bool:
        """Send a signal to the process group, and return whether any process was in it."""
        try:
            os.killpg(self.pid, number)
        except ProcessLookupError, PermissionError:
            return False
        return True


class ProcessManager:
    """Starts and reaps child processes. Creating it makes this process a subreaper."""

    def __init__(self) -> None:
        self._trees: dict[int, ProcessTree] = {}
        # Orphans then become our children, and not those of the container's first process.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    def spawn(
        self,
        path: str,
        arguments: Sequence[bytes],
        environment: Mapping[bytes, bytes],
        env_marker: bytes,
    ) -> ProcessTree:
        """Start a process in a session of its own.

        It writes to the container's log directly, so no amount of output can block the timer.
        """
        # Not posix_spawn, which in the image's build of Python can't start a session.
        process = subprocess.Popen(
            arguments, executable=path, env=environment, start_new_session=True, close_fds=False
        )
        process.returncode = 0  # Or it would try to reap the process too, and take its exit code.
        tree = self._trees[process.pid] = ProcessTree(process.pid, env_marker)
        return tree

    async def wait_for_exit(self, tree: ProcessTree, give_up: asyncio.Future[None]) -> None:
        """Wait until the tree's process group is empty, or `give_up` is done."""
        while tree.signal(0) and not give_up.done():
            await asyncio.wait([give_up], timeout=_POLL_SECONDS)

    async def clean_up(self, tree: ProcessTree) -> None:
        """Wait for a killed tree's first process, then kill and reap all that it left behind."""
        await tree.exited
        del self._trees[tree.pid]
        while self._reap() and self._kill_orphans():
            await asyncio.sleep(_POLL_SECONDS)

    def _reap(self) -> bool:
        """Reap the children that have exited, set `exited`, and return whether any are left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if (tree := self._trees.get(pid)) and not tree.exited.done():
                tree.exited.set_result(os.waitstatus_to_exitcode(status))

    def _kill_orphans(self) -> bool:
        """Kill the children that belong to no active run, and return whether there were any.

        Killing an orphan makes orphans of its children, so call this until it returns False.
        """
        killed = False
        for pid in _children():
            with suppress(OSError):
                if os.getsid(pid) not in self._trees and not self._belongs_to_a_run(pid):
                    os.kill(pid, signal.SIGKILL)
                    killed = True
        return killed

    def _belongs_to_a_run(self, pid: int) -> bool:
        with suppress(OSError):
            entries = set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))
            return any(tree.env_marker in entries for tree in self._trees.values())
        return False


def _children() -> Iterator[int]:
    us = os.getpid()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == us:
                yield int(pid)
