"""Which Jobs may be started, and which may have been started without our knowing.

Never starting a run twice rests on this object:

- A Job is started only while the *stored* status lists it as reserved. So a successor knows every
  run that can have started.
- A start that may have happened unseen is *unconfirmed*. jobs/recovery.py finds out what became
  of it before anything else is decided.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from periodicjob.api.ledger import Ledger, Reserved
from periodicjob.api.status import Run
from periodicjob.controller.cache.views import JobView


@dataclass(frozen=True, slots=True)
class UnconfirmedStarts:
    """Any run that was due up to `through` may have been started, with no reservation."""

    through: int
    noticed_at: float
    """When that was noticed, on the event loop's clock."""
    after_version: int | None = None
    """If this is set, only Jobs that existed after this resourceVersion are in question."""


class Reservations:
    """The reservations and unconfirmed starts of one PeriodicJob."""

    __slots__ = (
        "_keep_through",
        "_listed",
        "_nonce",
        "_stored_uids",
        "_tokens",
        "_unconfirmed_releases",
        "_unconfirmed_starts",
        "_until",
    )

    def __init__(self, nonce: str) -> None:
        self._nonce, self._tokens = nonce, 0
        self._listed: tuple[Reserved, ...] = ()
        self._until: int | None = None
        self._stored_uids: tuple[str, ...] = ()
        self._unconfirmed_releases: tuple[Reserved, ...] = ()
        self._unconfirmed_starts: UnconfirmedStarts | None = None
        self._keep_through = 0

    def inherit(self, ledger: Ledger) -> None:
        """Take over an earlier leader's reservations, all of which it may have started."""
        self._listed = self._unconfirmed_releases = tuple(ledger.reserved)
        self._until = ledger.reserved_until
        if self._until and not self._listed:
            # A status of version 0.1.0, whose Jobs were created when due, has only this time.
            self.suspect_starts(self._until)
            self.keep_jobs_through(self._until)

    # What the next status write stores.

    @property
    def listed(self) -> tuple[Reserved, ...]:
        return self._listed

    @property
    def until(self) -> int | None:
        """The latest due time of a run that may be started with no further status write."""
        return self._until

    def add(self, run: Run, job: JobView) -> None:
        """Reserve a run's Job, in place of any earlier Job of that run."""
        self._list([*(each for each in self._listed if each.run != job.name), _reserved(run, job)])

    def remove(self, job: JobView) -> None:
        self._list(each for each in self._listed if each.uid != job.uid)

    def replace_all(self, wanted: Iterable[tuple[Run, JobView]]) -> None:
        """Reserve exactly these Jobs, and those whose start is still unconfirmed."""
        reserved = [_reserved(run, job) for run, job in wanted]
        self._list(
            [*(each for each in self._unconfirmed_releases if each not in reserved), *reserved]
        )

    def _list(self, reserved: Iterable[Reserved]) -> None:
        self._listed = tuple(reserved)
        self._until = max((each.due for each in self._listed), default=None)

    # What the stored status allows.

    def mark_stored(self) -> None:
        """Allow the listed Jobs to start, now that the stored status is known to list them."""
        self._stored_uids = tuple(each.uid for each in self._listed)

    def revoke(self) -> None:
        """Allow no Job to start until the next `mark_stored`."""
        self._stored_uids = ()

    def allows(self, job: JobView) -> bool:
        return job.uid in self._stored_uids

    @property
    def allows_any(self) -> bool:
        return bool(self._stored_uids)

    # What may have started unseen.

    @property
    def unconfirmed_releases(self) -> tuple[Reserved, ...]:
        """The reserved runs that an earlier leader, or an unanswered request, may have started."""
        return self._unconfirmed_releases

    @property
    def unconfirmed_starts(self) -> UnconfirmedStarts | None:
        return self._unconfirmed_starts

    @property
    def allows_start_at_once(self) -> bool:
        """Whether a Job is allowed to start, with nothing to confirm before it does."""
        return self.allows_any and not (self._unconfirmed_releases or self._unconfirmed_starts)

    def suspect_release(self, run: Run, job: JobView) -> None:
        """Note that a request to release this Job got no answer, and may yet be carried out."""
        self._unconfirmed_releases += (_reserved(run, job),)

    def suspect_starts(self, through: int, after_version: int | None = None) -> None:
        """Note that something else may have started the runs that were due up to `through`."""
        if earlier := self._unconfirmed_starts:
            through, after_version = max(through, earlier.through), None
        now = asyncio.get_running_loop().time()
        self._unconfirmed_starts = UnconfirmedStarts(through, now, after_version)

    def confirm_releases(self) -> None:
        """Clear `unconfirmed_releases`, once the cache or the record shows what became of each."""
        self._unconfirmed_releases = ()

    def confirm_starts(self) -> None:
        """Clear `unconfirmed_starts`, once each of those runs has been found or counted."""
        self._unconfirmed_starts = None

    # What stops requests that are still on their way.

    def keep_jobs_through(self, due: int) -> None:
        """Note that somebody's request to create a Job that is due up to then may come late."""
        self._keep_through = max(self._keep_through, due)

    def must_keep_job(self, run: Run) -> bool:
        """Return whether the run's Job must stay for a while, so that such a request fails."""
        return run.due_time <= self._keep_through and not run.request

    def next_token(self) -> str:
        """Count up, and return a value for a Job's hold that no earlier request can name."""
        self._tokens += 1
        return f"{self._nonce}{self._tokens}"


def _reserved(run: Run, job: JobView) -> Reserved:
    slot = run.scheduled_time if run.is_slot else None
    return Reserved(run=job.name, uid=job.uid, due=run.due_time, slot=slot)
