import pytest

from tests.jobs.steps import tasks


@pytest.fixture
def script():
    """Takes a function of the current job, and returns its number for `play`."""

    def add(function):
        tasks.SCRIPTS.append(function)
        return len(tasks.SCRIPTS) - 1

    yield add
    tasks.SCRIPTS.clear()


@pytest.fixture
def start(db, script):
    """Enqueues a job that runs this function."""
    return lambda function, task=tasks.play: task.enqueue(script(function))
