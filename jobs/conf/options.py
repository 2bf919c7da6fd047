"""The backend's `OPTIONS` in the `TASKS` setting, read and checked."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from jobs.conf.values import count, flag, flag_or_auto, log_level, patterns, period

BACKEND = "jobs.backend.PostgresBackend"

# These name the project's own code, so they are read in `jobs.definition` and not here.
UNREAD_OPTIONS = ("MIDDLEWARE", "TASK_OPTIONS")


def _option(default: Any, read: Callable[..., Any], **bounds: Any) -> Any:
    return field(default=default, metadata={"read": read, "bounds": bounds})


@dataclass(frozen=True, slots=True)
class Options:
    """Every option, with its default and the function that reads it.

    In the settings, an option has the field's name in upper case. Periods are held as seconds.
    """

    concurrency: int = _option(1, count)
    processes: int | None = _option(None, count)
    pool_size: int | None = _option(None, count)
    drain_timeout: float = _option(15.0, period, allow_zero=True)
    poll_interval: float = _option(1.0, period)
    notify: bool = _option(True, flag)
    listen: bool | Literal["auto"] = _option("auto", flag_or_auto)
    max_attempts: int = _option(25, count)
    max_memory_mb: int | None = _option(None, count)
    timeout: float | None = _option(None, period)
    heartbeat_interval: float = _option(10.0, period)
    heartbeat_stale_after: float = _option(30.0, period)
    max_auto_retries: int = _option(1, count, least=0)
    scheduler_interval: float = _option(5.0, period)
    rescuer_interval: float = _option(30.0, period)
    cleaner_interval: float = _option(30.0, period)
    keep_completed: float = _option(86_400.0, period, allow_zero=True)
    keep_cancelled: float = _option(86_400.0, period, allow_zero=True)
    keep_failed: float = _option(7 * 86_400.0, period, allow_zero=True)
    keep_logs: int | None = _option(None, log_level)
    admin_tasks: tuple[str, ...] = _option((), patterns)


def read_options(given: object) -> tuple[Options, list[str]]:
    """Return the options, with defaults in place of bad values, and a sentence for each fault."""
    if not isinstance(given, Mapping):
        return Options(), [f"OPTIONS must be a dict, not {given!r}."]
    known = {option.name.upper(): option for option in fields(Options)}
    values, faults = {}, []
    for name, value in given.items():
        if name in UNREAD_OPTIONS:
            continue
        if (option := known.get(name)) is None:
            guess = difflib.get_close_matches(str(name).upper(), [*known, *UNREAD_OPTIONS], n=1)
            faults.append(f"Unknown option {name!r}." + "".join(f" Is it {g!r}?" for g in guess))
        elif value is not None or option.default is not None:
            try:
                values[option.name] = option.metadata["read"](value, **option.metadata["bounds"])
            except ValueError as error:
                faults.append(f"{name} {error}.")
    options = Options(**values)
    if options.heartbeat_stale_after < 2 * options.heartbeat_interval:
        faults.append(
            f"HEARTBEAT_STALE_AFTER ({options.heartbeat_stale_after:g} s) must be at least twice "
            f"HEARTBEAT_INTERVAL ({options.heartbeat_interval:g} s)."
        )
    return options, faults


def backend_aliases() -> list[str]:
    """Return the aliases in `TASKS` that use this backend, or a subclass of it."""
    return [alias for alias, config in getattr(settings, "TASKS", {}).items() if _is_ours(config)]


def _is_ours(config: Mapping[str, Any]) -> bool:
    return issubclass(import_string(config["BACKEND"]), import_string(BACKEND))


def backend_alias() -> str:
    if aliases := backend_aliases():
        return aliases[0]
    raise ImproperlyConfigured(f'No entry of the TASKS setting has "BACKEND": "{BACKEND}".')


def current_options() -> Options:
    """Return the project's options, or the defaults if `TASKS` names only other backends."""
    for alias in backend_aliases():
        return read_options(settings.TASKS[alias].get("OPTIONS", {}))[0]
    return Options()


def unread_option(name: str, default: object) -> Any:
    """Return one of the UNREAD_OPTIONS as the project has given it.

    Defining a task leads here, and must not import the project's other backends.
    """
    for config in getattr(settings, "TASKS", {}).values():
        given = config.get("OPTIONS") if isinstance(config, Mapping) else None
        if isinstance(given, Mapping) and name in given and _is_ours(config):
            return given[name]
    return default
