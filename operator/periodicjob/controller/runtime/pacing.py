"""Sharing the API server among many resources."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

_PATIENCE_SECONDS = 1.0
_BURST_SECONDS_EACH = 0.005
_MAX_BURST_SECONDS = 5.0


class ConcurrencyLimiter(asyncio.Semaphore):
    """A semaphore that takes its place back from slow work, such as a request to a hung webhook."""

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Acquire a place, and release it as `releasing` does."""
        await self.acquire()
        with self.releasing():
            yield

    @contextmanager
    def releasing(self) -> Iterator[None]:
        """Release an acquired place at the end of the block, or after a second at the latest."""
        held = True

        def release() -> None:
            nonlocal held
            if held:
                held = False
                self.release()

        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, release)
        try:
            yield
        finally:
            timer.cancel()
            release()


class StartBurst:
    """The time in which runs are starting, when their pods need the API server more than we do."""

    def __init__(self) -> None:
        self._began = self._ends = -math.inf

    def add_start(self) -> None:
        """Begin a burst, or lengthen the current one up to its limit."""
        if not self.is_on():
            self._began = self._ends = asyncio.get_running_loop().time()
        self._ends = min(self._ends + _BURST_SECONDS_EACH, self._began + _MAX_BURST_SECONDS)

    def is_on(self) -> bool:
        return asyncio.get_running_loop().time() < self._ends
