"""The leader's pass for the chart of backlogs."""

from django.utils.translation import gettext_lazy as _

from jobs.store import backlog
from jobs.worker.leader.base import Batches, MaintenancePass


class Sampler(MaintenancePass):
    """Records how many jobs each queue has in its backlog."""

    name = "sampler"
    description = _("records the backlog for the charts")
    makes_jobs_available = False
    jobs_depend_on_it = False
    runs_before_burst_exits = False

    @property
    def interval(self) -> float:
        return 55.0  # A little under a minute, so that every minute gets a sample.

    def run(self) -> Batches:
        yield backlog.record_backlogs(self.db)
        return None
