"""What every maintenance pass has in common."""

from collections.abc import Collection, Generator
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from jobs.conf.options import Options
from jobs.store import rehearsal
from jobs.store.connection import Connection
from jobs.store.limits import admission
from jobs.store.polling import WorkerPoll
from jobs.worker.leader.bad_rows import BadRows

if TYPE_CHECKING:
    from django_stubs_ext import StrPromise

# A run of a pass. Each step commits one batch of bounded size, and yields how many rows that
# changed. At its end it may return the seconds until it is needed again.
Batches = Generator[int, None, float | None]


class PollNews(NamedTuple):
    """What the supervisor's main thread hands to the leader's thread after each poll."""

    poll: WorkerPoll
    # Whether this worker has been in touch with the database for a whole heartbeat interval. Right
    # after an outage it has not, and the other workers look stale although they may be healthy.
    is_steady: bool
    received_at: float
    # This changes when the worker has lost the lead and won it again. It is None if the worker does
    # not lead, and is only to try again what has failed.
    leading_since: float | None


class MaintenancePass:
    """One kind of the leader's periodic work. It runs on the leader's thread, or ends a burst.

    For up to a second two workers may both believe that they lead, so a pass must stay correct when
    it runs in two places at once.
    """

    name: ClassVar[str]  # It is stored, and is a label of the metrics, so it must not change.
    description: ClassVar["StrPromise"]  # For the admin.
    makes_jobs_available: ClassVar[bool] = True
    # If such a pass keeps failing, the leader steps down and `jobs check` fails.
    jobs_depend_on_it: ClassVar[bool] = True
    runs_before_burst_exits: ClassVar[bool] = True

    def __init__(self, db: Connection, options: Options) -> None:
        self.db, self.options = db, options
        self.bad_rows = BadRows(
            f"run the {self.name} pass for job {{job}}",
            "jobs" if self.jobs_depend_on_it else "nothing",
            longest_delay=self.interval,
            maintenance_pass=self.name,
        )

    @property
    def interval(self) -> float:
        """The most seconds between the starts of two runs."""
        return self.options.scheduler_interval

    @property
    def may_start(self) -> bool:
        return True

    def on_poll(self, news: PollNews) -> float | None:
        """Return in how many seconds the pass is needed, if the poll shows that."""
        return None

    def run(self) -> Batches:
        raise NotImplementedError

    def rebalance(self, keys: Collection[str]) -> admission.LimitResult:
        return self.bad_rows.avoid(
            partial(admission.rebalance, self.db, keys),
            partial(rehearsal.next_of_keys, self.db, keys),
            partial(rehearsal.rehearse, self.db),
        )
