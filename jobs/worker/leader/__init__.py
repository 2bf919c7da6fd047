"""The leader's maintenance passes. They run in the supervisor's process, on a thread of their own.

One worker at a time leads; `jobs.store.workers` says which. `passes` lists the passes, and `thread`
runs them. Like the supervisor, they never run a task.
"""
