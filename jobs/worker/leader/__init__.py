"""The leader's maintenance passes. They run in the supervisor's process, on a thread of their own.

One worker at a time leads; `jobs.store.workers` says which. `passes` lists the passes, and `loop`
runs them. Like the supervisor, they never run a task. The one exception to the thread is
`runworker --burst`, which runs the passes a last time on the main thread before it exits.
"""
