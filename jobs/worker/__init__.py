"""The worker that `manage.py runworker` starts. It is made of two kinds of process.

- `supervisor/` runs in the process that was started. It talks to the database, and never runs a
  task.
- `leader/` runs in that same process, on a second thread, while this worker is the leader.
- `runner/` runs in the supervisor's child processes. They run the tasks.

The supervisor and the runners know each other only through the messages in `protocol`.
"""
