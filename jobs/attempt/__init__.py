"""One attempt at a job: calling the task, and deciding what the way it ended means for the job.

`execution` and `current` run where the task does: in a runner, or in a test under `run_jobs`.
`outcomes` is also used by the supervisor and the leader, for attempts whose process has died.
"""
