import pytest

from jobs import task
from jobs.definition import registry
from tests.project.tasks import do_as_told


@pytest.fixture
def use_options(settings):
    """Sets the backend's OPTIONS for this process. A worker gets its own from `workers`."""

    def use(**options):
        settings.TASKS = {"default": settings.TASKS["default"] | {"OPTIONS": options}}

    return use


@pytest.fixture
def use_middleware(use_options):
    """Takes classes or their paths, and returns the paths."""

    def use(*classes):
        paths = [c if isinstance(c, str) else f"{c.__module__}.{c.__name__}" for c in classes]
        use_options(MIDDLEWARE=paths)
        return paths

    return use


@pytest.fixture
def recurring(monkeypatch):
    """Defines a recurring task that no other test will find."""
    for name in ("_tasks", "_options", "_options_in_force"):
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    return lambda **options: task(**options)(do_as_told)
