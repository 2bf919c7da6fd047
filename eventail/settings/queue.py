"""The queue's options, and the sweepers' periods."""

from eventail.settings import env
from eventail.settings.data import POSTGRES_POOL_SIZE
from eventail.settings.sentry import start_sentry

_heartbeat = env.seconds("JOB_HEARTBEAT_INTERVAL_SECONDS", 10)
_stale_after = env.seconds("JOB_HEARTBEAT_STALE_AFTER_SECONDS", 30)
if _stale_after < 2 * _heartbeat:
    env.reject(
        "JOB_HEARTBEAT_STALE_AFTER_SECONDS",
        "at least twice JOB_HEARTBEAT_INTERVAL_SECONDS",
        f"{3 * _heartbeat.total_seconds():g}",
    )

_options = {
    "MIDDLEWARE": start_sentry() or None,
    "CONCURRENCY": env.integer("WORKER_RUNTIME_CONCURRENCY", 1),
    "PROCESSES": env.integer("WORKER_RUNTIME_PROCESSES", None),
    "POOL_SIZE": POSTGRES_POOL_SIZE,
    "DRAIN_TIMEOUT": env.duration("WORKER_RUNTIME_DRAIN_TIMEOUT", "PT15S"),
    "POLL_INTERVAL": env.duration("WORKER_RUNTIME_FALLBACK_INTERVAL", "PT1S"),
    "NOTIFY": env.boolean("WORKER_RUNTIME_NOTIFY", True),
    "MAX_ATTEMPTS": env.integer("WORKER_RUNTIME_MAX_ATTEMPTS", 25),
    "MAX_MEMORY_MB": env.integer("WORKER_RUNTIME_MAX_MEMORY_MB", None),
    "TIMEOUT": env.duration("WORKER_RESCUER_RESCUE_AFTER", "PT1H"),
    "HEARTBEAT_INTERVAL": _heartbeat,
    "HEARTBEAT_STALE_AFTER": _stale_after,
    "MAX_AUTO_RETRIES": env.integer("JOB_MAX_AUTO_RETRIES", 1, minimum=0),
    "SCHEDULER_INTERVAL": env.duration("WORKER_SCHEDULER_INTERVAL", "PT5S"),
    "RESCUER_INTERVAL": env.duration("WORKER_RESCUER_INTERVAL", "PT30S"),
    "CLEANER_INTERVAL": env.duration("WORKER_CLEANER_INTERVAL", "PT30S"),
    "KEEP_COMPLETED": env.duration("WORKER_CLEANER_COMPLETED_JOB_RETENTION_PERIOD", "P1D"),
    "KEEP_CANCELLED": env.duration("WORKER_CLEANER_CANCELED_JOB_RETENTION_PERIOD", "P1D"),
    "KEEP_FAILED": env.duration("WORKER_CLEANER_DISCARDED_JOB_RETENTION_PERIOD", "P7D"),
}
TASKS = {
    "default": {
        "BACKEND": "jobs.backend.PostgresBackend",
        "QUEUES": [],
        "OPTIONS": {name: value for name, value in _options.items() if value is not None},
    }
}

WORKER_DISABLE_BUILT_IN = env.boolean("WORKER_DISABLE_BUILT_IN")
JOB_PERSISTENCE_ENABLED = env.boolean("JOB_PERSISTENCE_ENABLED", True)

INVITE_SWEEPER_INTERVAL = env.duration("WORKER_INVITE_SWEEPER_INTERVAL", "PT1H")
USER_SWEEPER_INTERVAL = env.duration("WORKER_USER_SWEEPER_INTERVAL", "PT6H")
USER_RETENTION_PERIOD = env.duration("WORKER_USER_SWEEPER_RETENTION_PERIOD", "P180D")
FILE_PRUNER_INTERVAL = env.duration("WORKER_FILE_PRUNER_INTERVAL", "PT24H")
FILE_MINIMUM_AGE = env.duration("WORKER_FILE_PRUNER_MINIMUM_AGE", "PT24H")
