"""Running the user's command."""

import errno
import os
import re
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from periodicjob.api.status import MAX_MESSAGE_BYTES
from periodicjob.api.timers import Command, placeholder
from periodicjob.runs.variables import RUN_ID
from periodicjob.timer.processes import ProcessManager
from periodicjob.timer.work import RunHandle, failed

_PLACEHOLDER = re.compile(placeholder(r"(\w+)").encode())


class CommandWork:
    """Work that runs the command as a child process for each attempt."""

    def __init__(
        self,
        command: Command,
        arguments: Sequence[str],
        environment: Mapping[bytes, bytes],
        message_file: Path,
    ) -> None:
        self.retries, self.time_limit = command.retries, command.time_limit
        self._arguments = [os.fsencode(each) for each in arguments]
        self._environment = dict(environment)
        self._referring: dict[bytes, bytes] = {}
        """The variables whose values have placeholders, but for the placeholders' own."""
        for key, value in environment.items():
            if value == placeholder(os.fsdecode(key)).encode(errors="replace"):
                del self._environment[key]
            elif _PLACEHOLDER.search(value):
                self._referring[key] = value
        self._message_file = message_file
        self._processes = ProcessManager()

    async def reachable(self) -> bool:
        return True

    async def attempt(self, handle: RunHandle) -> bool:
        run, processes = handle.run, self._processes
        ours = {key.encode(): value.encode() for key, value in handle.values.variables.items()}
        arguments = [_fill_in(each, ours) for each in self._arguments]
        filled = {key: _fill_in(value, ours) for key, value in self._referring.items()}
        environment = self._environment | filled | ours
        program, env_marker = os.fsdecode(arguments[0]), f"{RUN_ID}={run.id}".encode()
        try:
            path = _find_program(program, environment)
            if not await handle.go():
                return False
            tree = processes.spawn(path, arguments, environment, env_marker)
        except OSError as error:
            missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
            unfit = error.errno in (errno.EACCES, errno.ENOEXEC)
            reason = "CommandNotFound" if missing else "NotExecutable" if unfit else "StartError"
            return failed(run, reason, f"{program}: {error.strerror}")
        try:
            await handle.wait_unless_stopped(tree.exited)
            if not tree.exited.done():
                tree.signal(signal.SIGTERM)
                await processes.wait_for_exit(tree, handle.killing)
        finally:
            tree.signal(signal.SIGKILL)
            await processes.clean_up(tree)
        code = tree.exited.result()
        run.exit_code = code if code >= 0 else 128 - code
        run.message = self._take_message()
        if code < 0:
            return failed(run, "Error", run.message or f"it was ended by signal {-code}")
        return code == 0 or failed(run, "Error", run.message)

    def _take_message(self) -> str | None:
        """Return the command's termination message, and empty the file for the next run."""
        with suppress(OSError), self._message_file.open("r+b", buffering=0) as file:
            if message := file.read(MAX_MESSAGE_BYTES):
                file.truncate(0)
                return message.decode(errors="replace").strip()
        return None


def _find_program(program: str, environment: Mapping[bytes, bytes]) -> str:
    """Return the program's path, looked up anew for each run on the command's own PATH."""
    if "/" in program:
        return program
    path = os.fsdecode(environment.get(b"PATH", b""))
    found = shutil.which(program, path=path) or shutil.which(program, os.F_OK, path)
    if not found:
        raise OSError(errno.ENOENT, "not found in PATH")
    return found


def _fill_in(text: bytes, variables: Mapping[bytes, bytes]) -> bytes:
    """Replace the placeholders. As in a Job, a reference to a variable that is not set stays."""
    return _PLACEHOLDER.sub(lambda match: variables.get(match[1], b"$(%b)" % match[1]), text)
