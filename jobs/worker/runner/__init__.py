"""Everything in this package runs in a runner: a child process of the supervisor that runs tasks.

`main` is where the process starts. A runner never claims a job or writes an outcome. It gets its
jobs from the supervisor and sends their outcomes back, so it can be killed at any moment.
"""
