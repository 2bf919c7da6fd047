import time
from pathlib import Path

from jobs import Limit, current_job, task


@task
def notify(user_id, password=None):
    pass


@task
def approve(event="approval"):
    job = current_job()
    job.step("ask", lambda: {"asked": event})
    return job.wait_for_event(event)


@task
def hang(marker):
    Path(marker).touch()
    time.sleep(3600)


@task(
    limit=Limit("vendor", rate="2/h", key=lambda account: account), fair_key=lambda account: account
)
def charge(account):
    pass
