"""The phases of a shutdown."""

import pytest

from jobs.worker.supervisor.shutdown import Shutdown, ShutdownPhase
from tests.jobs.supervisor.rows import job_row

DRAIN_TIMEOUT = 15


class Worker:
    """Runs one job, and takes the supervisor's turns at the times that a test names."""

    def __init__(self, stage):
        self.stage, self.process, self.times_lead_given_up = stage, stage.start(), 0
        self.shutdown = Shutdown(stage.pool, DRAIN_TIMEOUT, self.give_up_lead)
        stage.pool.run([job_row()])

    def give_up_lead(self):
        self.times_lead_given_up += 1

    def signal(self, at):
        self.stage.now = at
        self.shutdown.request(at)

    def phase(self, at, unwritten=False):
        self.stage.now = at
        self.shutdown.cut_off_if_due(at)
        self.stage.at(at)
        self.shutdown.finish_if_idle(at, has_unwritten_outcomes=unwritten)
        return self.shutdown.phase


@pytest.fixture
def worker(stage):
    return Worker(stage)


def test_an_idle_worker_keeps_running_until_it_is_told_to_stop(worker):
    worker.process.complete("job")
    assert worker.phase(at=1000) is ShutdownPhase.RUNNING
    worker.signal(at=1001)
    assert worker.phase(at=1001) is ShutdownPhase.DONE


def test_the_drain_gives_up_the_lead_and_only_asks_jobs_to_stop(worker):
    worker.signal(at=0)
    assert worker.phase(at=DRAIN_TIMEOUT - 0.1) is ShutdownPhase.DRAINING
    assert worker.process.stops == [("job", "shutdown", False)]
    assert worker.times_lead_given_up == 1


def test_the_drain_ends_once_the_last_outcome_is_written(worker):
    worker.signal(at=0)
    worker.process.complete("job")
    assert worker.phase(at=1, unwritten=True) is ShutdownPhase.DRAINING
    assert worker.phase(at=2) is ShutdownPhase.DONE


def test_after_the_drain_a_job_gets_an_exception_and_five_seconds_later_a_kill(worker):
    worker.signal(at=0)
    assert worker.phase(at=15) is ShutdownPhase.CUTTING_OFF
    assert worker.process.stops[-1] == ("job", "shutdown", True)
    worker.phase(at=19.9)
    assert not worker.process.killed
    assert worker.phase(at=20) is ShutdownPhase.DONE
    outcome = worker.stage.ended["job"]
    assert (outcome["state"], outcome["ending"]) == ("available", "interrupted")


def test_a_second_signal_cuts_jobs_off_at_once_and_kills_after_a_second(worker):
    worker.signal(at=0)
    worker.signal(at=3)
    assert worker.phase(at=3.9) is ShutdownPhase.CUTTING_OFF
    assert (worker.process.stops[-1], worker.process.killed) == (("job", "shutdown", True), False)
    worker.phase(at=4)
    assert (worker.process.killed, worker.times_lead_given_up) == (True, 1)


def test_a_database_that_is_away_delays_the_exit_until_two_seconds_after_the_kill(worker):
    worker.signal(at=0)
    for now in (15, 20, 21.9):
        assert worker.phase(at=now, unwritten=True) is ShutdownPhase.CUTTING_OFF
    assert worker.phase(at=22, unwritten=True) is ShutdownPhase.DONE


def test_a_signal_after_the_end_of_a_burst_changes_nothing(worker):
    worker.shutdown.finish_burst()
    worker.signal(at=0)
    assert (worker.shutdown.phase, worker.process.stops) == (ShutdownPhase.DONE, [])
