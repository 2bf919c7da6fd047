# Prometheus alert rules for the job queue. `manage.py jobs alerts` prints this file.
#
# Only a critical alert should wake someone: it means that jobs which could run do not, or that no
# one can tell. A warning can wait for the morning, and an info is a reminder of a pause.
#
# Every web process reports the same figures, so each rule takes their maximum. It also looks back
# two minutes, so that one failed scrape neither ends an alert nor restarts its `for`.
groups:
  - name: jobs
    rules:
      - alert: JobsMetricsMissing
        # The first part finds one installation among several, and the second a target that is gone.
        expr: |
          (max by (job, namespace) (up) == 0 and on (job, namespace) max_over_time(jobs_leader[1d]))
          or on () absent(jobs_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from the job queue, so no other alert can fire.
          description: >-
            Look at the target's error in Prometheus. 401 means that its API key is wrong or revoked,
            and 503 that the database is unavailable. Otherwise check that the site is up.

      - alert: JobsNoWorker
        expr: |
          max by (job, namespace) (max_over_time(jobs_leader[2m])) == 0
          and max by (job, namespace) (max_over_time(jobs_runnable[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs are due, but no worker is running, or every worker is shutting down.
          description: >-
            Start a worker with `manage.py runworker`. If workers should be running, read their logs
            and check that they can reach the database.

      # Remove this rule if you scale your workers to zero.
      - alert: JobsNoWorkerWhileIdle
        expr: |
          max by (job, namespace) (max_over_time(jobs_leader[2m])) == 0
          unless max by (job, namespace) (max_over_time(jobs_runnable[2m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No worker is running. No job is held up by that yet.
          description: Start a worker with `manage.py runworker` before the next job is due.

      - alert: JobsQueueWithoutWorker
        expr: |
          max by (job, namespace, queue) (max_over_time(jobs_queue_workers[2m])) == 0
          and max by (job, namespace, queue) (max_over_time(jobs_runnable[2m])) > 0
          and on (job, namespace) max_over_time(jobs_leader[2m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is taking jobs from the {{ $labels.queue }} queue.
          description: >-
            Start a worker for this queue, or add the queue to those of a running worker. If its jobs
            are meant to wait, pause it.

      - alert: JobsWorkerFault
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="fault"}[2m]))
          and on (job, namespace) max_over_time(jobs_leader[2m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker's statement keeps failing, and that holds up jobs.
          description: >-
            The admin's overview and `manage.py jobs check` give the database's error. Remove its
            cause, and the worker recovers. Do not restart it first, or finished jobs may run again.

      - alert: JobsWorkerMinorFault
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="minor_fault"}[2m]))
          unless on (job, namespace) max_over_time(jobs_problems_by_kind{kind="fault"}[2m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A worker's statement keeps failing, but all jobs run.
          description: >-
            The admin's overview and `manage.py jobs check` give the database's error. Remove its
            cause, and the worker recovers.

      - alert: JobsWorkerStale
        # The leader removes a dead worker within a minute, so only one that stays is worth telling.
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="stale_worker"}[2m]))
          and on (job, namespace) max_over_time(jobs_leader[2m]) == 1
          unless on (job, namespace) max_over_time(jobs_problems_by_kind{kind="fault"}[2m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A worker stays stale, or workers keep dying.
          description: >-
            The admin's overview names the worker. Read its log, and check whether it ran out of
            memory. A transaction that has one of its jobs locked keeps that job from being rescued.

      - alert: JobsQueueNotDraining
        # It looks back further, since a queue that barely keeps up drains in some minutes.
        expr: |
          max by (job, namespace, queue) (
            max_over_time(jobs_problems_by_kind{kind="not_draining"}[5m])
          )
          unless on (job, namespace) max_over_time(jobs_problems_by_kind{kind="fault"}[5m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs arrive in the {{ $labels.queue }} queue at least as fast as they finish.
          description: >-
            If jobs_runnable is high for this queue, add workers, or stop the jobs that hang. If it
            is near 0, the jobs wait for a limit: see Limits in the admin.

      - alert: JobsMaintenanceFailing
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="maintenance"}[2m]))
          and on (job, namespace) max_over_time(jobs_leader[2m]) == 1
          unless on (job, namespace) max_over_time(jobs_problems_by_kind{kind="fault"}[2m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One of the leader's maintenance passes keeps failing, or seems stuck.
          description: >-
            The admin's overview names the pass under Maintenance, and the leader's log has its
            error. If it is stuck, look for a lock in the database that it waits for.

      - alert: JobsScheduleBroken
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="broken_schedule"}[2m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A stored schedule is broken, and enqueues no jobs.
          description: >-
            Stored schedules in the admin shows its error. Fix the cause, and it recovers by itself.
            If it is no longer wanted, remove it with `jobs.unschedule`.

      - alert: JobsWorkflowStalled
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="stalled"}[2m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job has failed, and other jobs still wait for it.
          description: >-
            Under Stalled workflows on the admin's overview, retry the failed job, or cancel the jobs
            that wait for it.

      - alert: JobsVacuumBlocked
        expr: |
          max by (job, namespace) (max_over_time(jobs_problems_by_kind{kind="old_transaction"}[2m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An old transaction blocks vacuum, so the queue is getting slower.
          description: >-
            The admin's overview names the session. Let it finish, or end it with
            `pg_terminate_backend`.

      - alert: JobsQueuePaused
        expr: |
          max by (job, namespace, queue) (
            max_over_time(jobs_problems_by_kind{kind="queue_paused"}[2m])
          )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The {{ $labels.queue }} queue is paused, and has had jobs waiting for an hour.
          description: When its jobs may run again, run `manage.py jobs resume {{ $labels.queue }}`.

      - alert: JobsTaskPaused
        expr: |
          max by (job, namespace, task) (
            max_over_time(jobs_problems_by_kind{kind="task_paused"}[2m])
          )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The task {{ $labels.task }} is paused, and has had jobs waiting for an hour.
          description: >-
            When its jobs may run again, run `manage.py jobs resume --task {{ $labels.task }}`.
