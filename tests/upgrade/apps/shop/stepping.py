"""A task with steps, which only today's code can run."""

from datetime import timedelta

from jobs import current_job, send_event, task


@task
def fulfil(sleeps):
    job = current_job()
    job.step("book", lambda: "booked", atomic=True)
    job.wait_for_event("paid")
    if sleeps:
        job.sleep("cooling off", timedelta(days=30))
    job.wait_for_event("reviewed", timeout=timedelta(days=30))


def enqueue_three():
    """Returns the ids of a job that will complete, one that will wait and one that will sleep."""
    ids = [fulfil.enqueue(sleeps).id for sleeps in (False, False, True)]
    for id in ids:
        send_event(id, "paid")
    send_event(ids[0], "reviewed")
    return ids
