"""Waiting by polling."""

import time

from harness.client import ApiError


def eventually(check, timeout=60, interval=0.1):
    """Call `check` until it gives a true value, and return that.

    A check may also assert, or index into what is not there yet, or get a 404. One that only
    asserts has to end with `return True`.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        cause = None
        try:
            if last := check():
                return last
        except (AssertionError, LookupError, ApiError) as error:
            last = cause = error
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {timeout} s; the last try gave {last!r}") from cause
        time.sleep(interval)


def consistently(check, duration, interval=0.1):
    """Fail as soon as `check` gives a false value within `duration` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + duration
    while time.monotonic() < deadline:
        assert check(), f"it did not hold for {duration} s"
        time.sleep(interval)


def wait_for_end(kube, request, timeout=120):
    """The status of a PeriodicJobRun, once that is final."""
    __tracebackhide__ = True

    def final():
        status = kube.get("PeriodicJobRun", request["metadata"]["name"])["status"]
        assert status["phase"] not in ("Pending", "Running"), status
        return status

    return eventually(final, timeout, 0.25)
