"""The SQL that fills the queues on which `benchmarks.admin` measures."""

# Job n of `jobs`, oldest first, over eight days. A tenth have failed: half of them in one old
# outage, half scattered. The newest `backlog` are available. One task and one queue are rare.
# With `keys`, that backlog waits instead: half under five limit keys, and half under the rest.
FILL = """
    INSERT INTO jobs_job (
        id, task, queue, state, arguments, result, created_at, run_at, started_at, attempted_at,
        finished_at, attempt, failures, worker, error_type, error_message, error_place, blocked,
        paused, fair_key, limit_key, limit_label, max_running, rate_count, rate_seconds
    )
    SELECT
        (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7'
            || left(md5(n::text), 19))::uuid,
        CASE WHEN n %% 100000 = 3 THEN 'shop.tasks.close_year'
            WHEN n < %(jobs)s / 10 THEN 'shop.tasks.import_orders'
            ELSE 'shop.tasks.task_' || n %% 7 END,
        CASE WHEN n %% 100000 = 3 THEN 'yearly'
            ELSE (ARRAY['default', 'emails', 'images'])[n %% 3 + 1] END,
        CASE WHEN key IS NULL THEN state ELSE 'waiting' END,
        format('[[],{"user_id":%%s,"to":"user%%s@example.com","token":"%%s"}]', n, n, md5(n::text)),
        CASE WHEN state = 'completed' THEN 'null' END,
        at, at, ran, ran, CASE WHEN state IN ('completed', 'failed', 'cancelled') THEN at END,
        CASE WHEN failing THEN 3 WHEN ran IS NULL THEN 0 ELSE 1 END,
        CASE WHEN failing THEN 3 ELSE 0 END,
        CASE WHEN ran IS NOT NULL THEN 'host:4242:1a2b3c4d' END,
        CASE WHEN failing THEN 'shop.errors.Error' || n %% 11 END,
        CASE WHEN failing THEN 'The server refused order ' || n || ': connection reset' END,
        CASE WHEN failing THEN 'shop.tasks:' || 100 + n %% 11 END,
        state = 'waiting', key IS NOT NULL AND n %% 7 = 6,
        'tenant-' || key, md5(key::text), '["vendor","account-' || key || '"]',
        key * 0 + 2, key * 0 + 1, key * 0 + 3600
    FROM generate_series(1, %(jobs)s) n,
    LATERAL (SELECT now() - (1 - n::float8 / %(jobs)s) * interval '8 days' AS at, CASE
        WHEN n BETWEEN %(jobs)s / 20 + 1 AND %(jobs)s / 10 OR n %% 19 = 0 THEN 'failed'
        WHEN n %% 199 = 0 THEN 'retryable' WHEN n %% 197 = 0 THEN 'cancelled'
        WHEN n %% 193 = 0 THEN 'scheduled' WHEN n %% 97 = 0 THEN 'waiting'
        WHEN n > %(jobs)s - %(backlog)s THEN 'available' ELSE 'completed' END AS state) basics,
    LATERAL (SELECT state IN ('failed', 'retryable') AS failing,
        CASE WHEN state IN ('completed', 'failed', 'retryable') THEN at END AS ran,
        CASE WHEN state <> 'available' OR %(keys)s = 0 THEN NULL
            WHEN n %% 2 = 0 THEN n %% 5 ELSE n / 2 %% nullif(%(keys)s, 0) END AS key) more;

    INSERT INTO jobs_attempt (
        job_id, number, ending, worker, started_at, finished_at, error_type, error_message,
        traceback
    )
    SELECT id, attempt, 'failed', worker, attempted_at, attempted_at, error_type, error_message,
        repeat(E'  File "shop/tasks.py", line 100, in send\\n    send(order)\\n', 10)
    FROM jobs_job WHERE error_type IS NOT NULL;

    INSERT INTO jobs_dependency (job_id, upstream_id, always)
    SELECT id, previous, false FROM (
        SELECT id, blocked, lag(id) OVER (ORDER BY id) AS previous FROM jobs_job
    ) pairs WHERE blocked;

    INSERT INTO jobs_minute (minute, queue, started, completed, retried, failed, waited, backlog)
    SELECT date_trunc('minute', now()) - n * interval '1 minute', queue, 30, 27, 1, 2, 9, 100
    FROM generate_series(0, 8 * 24 * 60) n, unnest(ARRAY['default', 'emails', 'images']) queue;

    INSERT INTO jobs_total (queue) SELECT DISTINCT queue FROM jobs_job
"""

# Every key has used up its rate, and one in a hundred is held. There are as many stored schedules
# as keys, of which a few are paused or broken.
FILL_FOR_KEYS = """
    INSERT INTO jobs_limitkey (
        limit_key, max_running, rate_count, rate_seconds, numbers_from, review_at
    )
    SELECT md5(n::text), 2, 1, 3600, now(), now() FROM generate_series(0, %(keys)s - 1) n;

    INSERT INTO jobs_start (limit_key, expires_at)
    SELECT limit_key, now() + interval '1 hour' FROM jobs_limitkey;

    INSERT INTO jobs_hold (limit_key, expires_at)
    SELECT md5(n::text), now() + interval '2 hours' FROM generate_series(1, %(keys)s - 1, 100) n;

    INSERT INTO jobs_taskpause (task, paths, paused_by, paused_at)
    VALUES ('shop.tasks.task_6', '["shop.tasks.task_6"]', 'operator', now());

    INSERT INTO jobs_storedschedule (
        name, task, arguments, scope, cron, cron_timezone, next_at, last_at, job_id, paused_at,
        error
    )
    SELECT 'report/' || md5(n::text), 'shop.tasks.task_' || n %% 7, arguments, '', '0 7 * * *',
        'UTC', now() + interval '1 hour', now(), id, CASE WHEN n %% 5000 = 0 THEN now() END,
        CASE WHEN n %% 1000 = 1 THEN 'KeyError: no such plan' END
    FROM (SELECT *, row_number() OVER () AS n FROM jobs_job LIMIT %(keys)s) job
"""

# The backlog waits for events instead. Three of those jobs have also done much before that: many
# small steps, nearly 32 MiB of values, and a wait for a tenth of all jobs as its children.
FILL_FOR_STEPS = """
    UPDATE jobs_job SET
        state = 'waiting', blocked = true, step_kind = 'event', step_name = 'review',
        started_at = run_at, attempted_at = run_at
    WHERE state = 'available';

    INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at)
    SELECT id, 'step', 'invite ' || n, format(
        '{"guest":%%s,"token":"%%s","page":"%%s"}', n, md5(n::text),
        (SELECT string_agg(md5(n || ' ' || part), '') FROM generate_series(1, parts) part)
    ), now(), now()
    FROM (VALUES (%(small)s::uuid, 1), (%(large)s::uuid, 100)) job (id, parts),
        generate_series(1, %(steps)s - 1) n;

    WITH children AS (SELECT id FROM jobs_job WHERE state = 'completed' LIMIT %(children)s),
    wait AS (
        INSERT INTO jobs_step (job_id, kind, name, value, started_at, finished_at)
        SELECT %(parent)s, 'jobs', 'pack', json_build_object('ids', json_agg(id)), now(), now()
        FROM children RETURNING id
    )
    INSERT INTO jobs_dependency (job_id, upstream_id, always, met, step_id, is_child)
    SELECT %(parent)s, children.id, true, true, wait.id, true FROM children, wait;

    INSERT INTO jobs_step (job_id, kind, name, started_at)
    SELECT id, step_kind, step_name, now() FROM jobs_job WHERE step_kind = 'event'
"""

# Eight days of 200 tasks that all run in every minute. One of them has become slow.
FILL_FOR_TASKS = """
    INSERT INTO jobs_taskcounts (
        span, start, task, started, completed, retried, failed, runs, waited, ran, ran_squared,
        waiting_times, running_times
    )
    SELECT span, to_timestamp((floor(date_part('epoch', now()) / span) - back) * span),
        'shop.tasks.task_' || n, runs, runs - runs / 50 - runs / 200, runs / 50, runs / 200, runs,
        runs * 0.4, runs * seconds, runs * seconds ^ 2 * 1.3,
        ARRAY(SELECT round(runs * exp((b - 30 - back % 5) ^ 2 / -72) / 15)::int
            FROM generate_series(0, 60) b),
        ARRAY(SELECT round(runs * exp((b - bin) ^ 2 / -18) / 7.5)::int
            FROM generate_series(0, bin + 12) b)
    FROM (VALUES (86400, 8), (3600, 8 * 24), (60, 120)) spans (span, kept),
        generate_series(kept - 1, 0, -1) back, generate_series(0, 199) n,
        LATERAL (SELECT (span * (2 + sin(back * span / 13751.0)) * 3 / (1 + n / 10))::int AS runs,
            16 + n * 7 % 40 + CASE WHEN n = 3 AND back * span < 1800 THEN 12 ELSE 0 END AS bin) a,
        LATERAL (SELECT 0.001 * 2 ^ (bin / 4.0) AS seconds) b
"""

# One failed job gets the logs of 25 attempts, each as long as a log can be.
FILL_FOR_LOGS = """
    INSERT INTO jobs_attemptlog (
        job_id, attempt, first_lines, last_lines, line_count, version, claim, claim_line_count
    )
    SELECT %(job)s, attempt, lines, lines, 5000, 1, 1, 5000 FROM generate_series(1, 25) attempt, (
        SELECT string_agg(json_build_array(
            date_part('epoch', now()), 20, 'INFO', 'shop.tasks',
            'Sent order ' || n || ' with token=' || md5(n::text) || ' to=' || repeat('ada ', 50)
        )::text, E'\\n') AS lines FROM generate_series(1, 100) n
    ) log
"""

# A tenth of all jobs are a fan-out behind one failed job, and a join waits for them.
FILL_FOR_FAN_OUT = """
    WITH fan AS (
        SELECT id FROM jobs_job WHERE state = 'available' ORDER BY id LIMIT %(children)s
    ),
    blocked AS (
        UPDATE jobs_job SET state = 'waiting', blocked = true
        WHERE id IN (TABLE fan) OR id = %(join)s
    )
    INSERT INTO jobs_dependency (job_id, upstream_id, always)
    SELECT id, %(failed)s, false FROM fan UNION ALL SELECT %(join)s, id, false FROM fan
"""
