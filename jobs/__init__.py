"""A job queue for Django's Tasks API, kept in the project's own PostgreSQL.

The modules at this level are what a project touches. The packages are the queue's parts, in the
order in which a job meets them: `definition`, `enqueuing`, `store`, `worker` and `attempt`.
docs/architecture.md is the map.
"""

try:
    import psycopg  # noqa: F401
except ImportError as error:
    # Plain psycopg installs without the library that it needs, and psycopg2 is another package.
    raise ImportError('jobs needs psycopg 3. Run: pip install "psycopg[binary]"') from error

from jobs.attempt.current import current_job
from jobs.control import cancel, pause, resume, retry, send_event
from jobs.definition.decorator import task
from jobs.definition.limit import Limit
from jobs.definition.middleware import Middleware
from jobs.enqueuing.prepared import Prepared, aenqueue_many, enqueue_many, prepare
from jobs.exceptions import EventTimeout, PermanentError, Snooze
from jobs.joining import ajoin, join
from jobs.scheduling import schedule, unschedule

__all__ = [
    "EventTimeout",
    "Limit",
    "Middleware",
    "PermanentError",
    "Prepared",
    "Snooze",
    "aenqueue_many",
    "ajoin",
    "cancel",
    "current_job",
    "enqueue_many",
    "join",
    "pause",
    "prepare",
    "resume",
    "retry",
    "schedule",
    "send_event",
    "task",
    "unschedule",
]
