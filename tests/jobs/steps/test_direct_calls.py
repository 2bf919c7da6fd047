"""A task that is called with no job records nothing and waits for nothing."""

from datetime import timedelta

import pytest

from jobs import EventTimeout, PermanentError, current_job, prepare
from tests.jobs.steps.helpers import fail_first
from tests.jobs.steps.tasks import aplay, double, family, play, play_atomically, write, written


def test_steps_and_sleeps_need_no_database():
    assert current_job().step("pair", lambda: (1, 2)) == [1, 2]
    assert current_job().sleep("nap", timedelta(days=1)) is None


def test_a_wait_for_an_event_times_out():
    with pytest.raises(EventTimeout, match="with no job"):
        current_job().wait_for_event("news")


def test_wait_for_jobs_calls_the_tasks():
    assert family.call(2) == 7


def test_a_task_that_raises_fails_the_wait_and_its_dependents(script):
    def jobs():
        bad = prepare(play, script(fail_first()))
        return [prepare(double, 1).after(bad), prepare(double, 2).after(bad, always=True), bad]

    found = current_job().wait_for_jobs("all", jobs(), always=True)
    assert [each.status for each in found] == ["FAILED", "SUCCESSFUL", "FAILED"]
    assert found[2].errors[0].exception_class is OSError
    with pytest.raises(PermanentError, match="2 of the 3") as caught:
        current_job().wait_for_jobs("all", jobs())
    assert isinstance(caught.value.__cause__, OSError)


def test_what_is_atomic_still_gets_a_transaction(db, script):
    def work(*args):
        write("half")
        raise OSError

    with pytest.raises(OSError):
        current_job().step("work", work, atomic=True)
    with pytest.raises(OSError):
        play_atomically.call(script(work))
    assert written() == []


def test_the_async_twins_do_the_same(script):
    async def one():
        return 1

    async def work(job):
        await job.asleep("nap", 60)
        [child] = await job.await_for_jobs("all", [prepare(aplay, script(lambda job: one()))])
        with pytest.raises(EventTimeout):
            await job.await_for_event("news")
        return await job.astep("one", one) + child.return_value

    assert aplay.call(script(work)) == 2
