"""Turning calls of tasks into jobs. Every way of doing so goes through `pipeline.enqueue`.

This runs in whichever process enqueues: a web process, a command, a task in its runner, or the
leader when a recurring task is due.
"""
