"""What the releases' manuals describe, as far as no program can list it by itself.

Add a name here when a release has documented it, and never take one out. A name that an older
release lacks is simply not asked of today's code on that release's behalf.
"""

# Dotted paths. One that has a call in it, such as "jobs.current_job()", names what that returns.
PYTHON_NAMES = [
    "jobs.Limit",
    "jobs.PermanentError",
    "jobs.Snooze",
    "jobs.backend.PostgresBackend",
    "jobs.cancel",
    "jobs.current_job",
    "jobs.current_job().attempt",
    "jobs.current_job().id",
    "jobs.current_job().set_progress",
    "jobs.current_job().stop_requested",
    "jobs.current_job().upstream",
    "jobs.enqueue_many",
    "jobs.gunicorn.on_exit",
    "jobs.gunicorn.when_ready",
    "jobs.models.Job",
    "jobs.models.Job.id",
    "jobs.models.Job.queue",
    "jobs.models.Job.state",
    "jobs.models.Job.task",
    "jobs.pause",
    "jobs.prepare",
    "jobs.prepare(task).after",
    "jobs.prepare(task).enqueue",
    "jobs.resume",
    "jobs.retry",
    "jobs.schedule",
    "jobs.task",
    "jobs.testing.enqueued",
    "jobs.testing.run_jobs",
    "jobs.unschedule",
    "jobs.urls.urlpatterns",
    "jobs.views.submit",
    # Rows hold these paths: the exceptions of attempts, and the site's tasks.
    "jobs.exceptions.Abandoned",
    "jobs.exceptions.Cancelled",
    "jobs.exceptions.Interrupted",
    "jobs.exceptions.PermanentError",
    "jobs.exceptions.TimedOut",
    "jobs.exceptions.TooLarge",
    "jobs.exceptions.UnknownTask",
    "jobs.exceptions.UnstorableValue",
    "eventail.accounts.tasks.sweep_users",
    "eventail.files.tasks.process_picture",
    "eventail.files.tasks.prune_files",
    "eventail.files.tasks.settle_picture",
    "eventail.invites.tasks.invite_in_bulk",
    "eventail.invites.tasks.sweep_invites",
    "eventail.mail.tasks.send_email",
]

# Arguments of `jobs.task`, whose signature only says `**options`.
TASK_OPTIONS = [
    "priority=10, queue_name='mail', backend='default'",
    "takes_context=True",
    "max_attempts=5",
    "backoff=lambda failures, error: timedelta(seconds=failures)",
    "timeout=timedelta(seconds=30)",
    "timeout=30",
    "timeout=None",
    "aliases=['old.path']",
    "every=timedelta(hours=1)",
    "cron='30 2 * * *', cron_timezone='Europe/Berlin'",
    *(f"cron='@{name}'" for name in ("hourly", "daily", "weekly", "monthly", "yearly")),
    "unique=True",
    "unique=lambda: 1",
    "max_running=2, rate_limit='100/m', limit_key=lambda: 1",
    *(f"rate_limit='5/{span}'" for span in "shd"),
    "rate_limit='100/10s'",
    "limit=jobs.Limit('vendor', max_running=5, rate='100/10s', key=lambda: 1)",
    "limit=jobs.Limit('vendor', max_running=lambda key: 5, rate=lambda key: '5/s')",
    "fair_key=lambda: 1",
    "debounce=timedelta(seconds=5), max_delay=timedelta(minutes=1), unique=lambda: 1",
]

COMMAND_LINES = [
    "runworker",
    "runworker --concurrency 100 --processes 2 --queues a,b --burst -v 0",
    "runworker --reload",
    "jobs status",
    "jobs status --json",
    "jobs check",
    "jobs retry ID ID",
    "jobs cancel ID ID",
    "jobs pause mail",
    "jobs resume mail",
    "jobs pause --task a.b",
    "jobs resume --task a.b",
    "jobs apikey crm",
    "jobs apikey crm --task a.b --task a.c",
    "serve",
    "seed",
]

# The site's variables are tried one at a time, on top of these. Only the settings are read: no
# client is made, and every address is this machine's.
BASE_VARIABLES = {
    "POSTGRES_HOSTNAME": "127.0.0.1",
    "SECRET_KEY": "dummy",
    "DATA_DIR": "/nonexistent",
    "EMAIL_SMTP_HOST": "127.0.0.1",
    "EMAIL_SMTP_AUTH_USER": "dummy",
    "S3_BUCKET_NAME": "dummy",
    "S3_CLIENT_ENDPOINT": "http://127.0.0.1:1",
    "S3_CLIENT_CREDENTIALS_ACCESS_KEY_ID": "dummy",
    "S3_CLIENT_CREDENTIALS_SECRET_ACCESS_KEY": "dummy",
}

# A value that differs from the default, and the variables that take it.
VARIABLES_BY_VALUE = {
    "7": """
        POSTGRES_PORT POSTGRES_POOL_SIZE PORT EMAIL_SMTP_PORT S3_MAX_FILE_SIZE
        WORKER_RUNTIME_CONCURRENCY WORKER_RUNTIME_PROCESSES WORKER_RUNTIME_MAX_ATTEMPTS
        WORKER_RUNTIME_MAX_MEMORY_MB JOB_MAX_AUTO_RETRIES JOB_HEARTBEAT_INTERVAL_SECONDS
    """,
    "70.5": "JOB_HEARTBEAT_STALE_AFTER_SECONDS",
    "PT1M30S": """
        WORKER_RUNTIME_DRAIN_TIMEOUT WORKER_RUNTIME_FALLBACK_INTERVAL WORKER_RESCUER_RESCUE_AFTER
        WORKER_SCHEDULER_INTERVAL WORKER_RESCUER_INTERVAL WORKER_CLEANER_INTERVAL
        WORKER_INVITE_SWEEPER_INTERVAL WORKER_USER_SWEEPER_INTERVAL WORKER_FILE_PRUNER_INTERVAL
    """,
    "P2W": """
        WORKER_CLEANER_COMPLETED_JOB_RETENTION_PERIOD WORKER_CLEANER_CANCELED_JOB_RETENTION_PERIOD
        WORKER_CLEANER_DISCARDED_JOB_RETENTION_PERIOD WORKER_USER_SWEEPER_RETENTION_PERIOD
        WORKER_FILE_PRUNER_MINIMUM_AGE
    """,
    "Yes": """
        WORKER_DISABLE_BUILT_IN EMAIL_SMTP_SECURE EMAIL_SMTP_REQUIRE_TLS S3_CLIENT_FORCE_PATH_STYLE
    """,
    "off": "WORKER_RUNTIME_NOTIFY JOB_PERSISTENCE_ENABLED",
    "other": """
        POSTGRES_USERNAME POSTGRES_PASSWORD POSTGRES_DATABASE SECRET_KEY
        EMAIL_SMTP_AUTH_USER EMAIL_SMTP_AUTH_PASS ANYMAIL_POSTMARK_SERVER_TOKEN S3_BUCKET_NAME
        S3_CLIENT_CREDENTIALS_ACCESS_KEY_ID S3_CLIENT_CREDENTIALS_SECRET_ACCESS_KEY
    """,
    "localhost": "POSTGRES_HOSTNAME HOST EMAIL_SMTP_HOST",
    "https://localhost:2": "FRONTEND_BASE_URL CORS_ORIGIN S3_CLIENT_ENDPOINT S3_PUBLIC_BASE_URL",
    "postgres://user:p%40ss@localhost:2/name?sslmode=require": "DATABASE_URL",
    "/nonexistent/data": "DATA_DIR",
    "debug": "LOG_LEVEL",
    "json": "LOG_FORMAT",
    "Eventail <events@example.com>": "EMAIL_SENDER",
    "100/m": "EMAIL_RATE_LIMIT",
    "postmark": "EMAIL_PROVIDER",
    "eu-west-1": "S3_CLIENT_REGION",
}
VARIABLES = {name: value for value, names in VARIABLES_BY_VALUE.items() for name in names.split()}
