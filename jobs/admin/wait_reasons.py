"""What a job is waiting for. The rules are among the reports, since the commands use them too."""

from jobs.reports.wait_reasons import find_wait_reason

__all__ = ["find_wait_reason"]
