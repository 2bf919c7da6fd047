"""The list of the maintenance passes, which the leader runs and the admin describes.

To add one, subclass `MaintenancePass` in a module of this package, and list it here.
"""

from jobs.worker.leader.base import MaintenancePass
from jobs.worker.leader.cleaner import Cleaner
from jobs.worker.leader.pauses import Pauses
from jobs.worker.leader.recurring import Recurring
from jobs.worker.leader.releaser import Releaser
from jobs.worker.leader.reminders import Reminders
from jobs.worker.leader.rescuer import Rescuer
from jobs.worker.leader.sampler import Sampler
from jobs.worker.leader.scheduler import Scheduler
from jobs.worker.leader.stored_schedules import StoredSchedules

PASSES: tuple[type[MaintenancePass], ...] = (
    Scheduler,
    Releaser,
    Reminders,
    Recurring,
    StoredSchedules,
    Pauses,
    Cleaner,
    Sampler,
    Rescuer,
)
