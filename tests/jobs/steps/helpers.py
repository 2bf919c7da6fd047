from jobs.models import Job
from jobs.testing import run_jobs


def row(result):
    return Job.objects.get(id=result.id)


def run(**options):
    return run_jobs(raise_errors=False, **options)


def value(result):
    result.refresh()
    return result.return_value


def fail_first(times=1, then=None):
    """Returns a function that raises on its first calls."""
    left = [OSError("not yet") for _ in range(times)]

    def function(*args):
        if left:
            raise left.pop()
        return then

    return function
