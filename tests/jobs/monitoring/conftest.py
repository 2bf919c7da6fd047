import pytest

from jobs import task
from jobs.definition import registry
from tests.jobs.monitoring.tasks import do_as_told


@pytest.fixture
def use_middleware(settings):
    def use(*paths):
        settings.TASKS = {"default": settings.TASKS["default"] | {"OPTIONS": {"MIDDLEWARE": paths}}}

    return use


@pytest.fixture
def recurring(monkeypatch):
    """Defines a recurring task that no other test will find."""
    for name in ("_tasks", "_options", "_options_in_force"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    return lambda **options: task(**options)(do_as_told)
