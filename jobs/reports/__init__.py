"""Read-only reports on the queue, shared by the admin, `manage.py jobs` and the metrics.

Start at `status.Status`, which gathers them.
"""
