"""Fills a database with many jobs, in SQL, because enqueueing them would take minutes."""

# Twice as many as a migration may read under a lock.
FEW = 20_000

# Nine in ten have completed. The first release's columns are enough: every later one has a default.
JOBS = """
    INSERT INTO jobs_job (id, task, queue, state, arguments, created_at, run_at, finished_at)
    SELECT
        lpad(to_hex(n), 32, '0')::uuid, 'shop.tasks.echo', 'default',
        CASE WHEN n %% 10 = 0 THEN 'available' ELSE 'completed' END, '[[], {}]', now(), now(),
        CASE WHEN n %% 10 > 0 THEN now() END
    FROM generate_series(1, %s) AS n
"""
OTHER_ROWS = f"""
    WITH job AS (SELECT id FROM jobs_job LIMIT {FEW}),
    attempts AS (
        INSERT INTO jobs_attempt (
            job_id, number, ending, worker, started_at, finished_at,
            error_type, error_message, traceback
        )
        SELECT id, 1, 'failed', '', now(), now(), 'builtins.OSError', '', '' FROM job
    ),
    dependencies AS (
        INSERT INTO jobs_dependency (job_id, upstream_id, always, met)
        SELECT id, gen_random_uuid(), false, true FROM job
    )
    INSERT INTO jobs_submission (job_id, caller, request) SELECT id, '', '' FROM job
"""


def fill(deployment, jobs):
    deployment.query(JOBS, [jobs])
    deployment.query(OTHER_ROWS)
    deployment.query("ANALYZE")
