"""The backend's options and a task's are checked where they are given."""

from datetime import timedelta

import pytest
from django.core.checks import run_checks
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

import jobs
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import BACKEND, Options, current_options
from jobs.definition.limit import SECONDS_BY_UNIT, parse_rate
from jobs.definition.options import read_task_options
from jobs.definition.tasks_api import InvalidTask


def use(settings, queues=(), **options):
    settings.TASKS = {"default": {"BACKEND": BACKEND, "QUEUES": queues, "OPTIONS": options}}


def faults():
    return [error.msg for error in run_checks() if error.id.startswith("jobs.")]


def needs_an_argument(argument):
    pass


def test_periods_are_timedeltas_or_seconds(settings):
    use(settings, DRAIN_TIMEOUT=timedelta(minutes=1), POLL_INTERVAL=0.5, TIMEOUT=None)
    assert faults() == []
    assert current_options() == Options(drain_timeout=60, poll_interval=0.5)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"CONCURENCY": 2}, "Unknown option 'CONCURENCY'. Is it 'CONCURRENCY'?"),
        ({"CONCURRENCY": 0}, "CONCURRENCY must be a whole number"),
        ({"CONCURRENCY": "4"}, "CONCURRENCY must be a whole number"),
        ({"MAX_ATTEMPTS": True}, "MAX_ATTEMPTS must be a whole number"),
        ({"NOTIFY": "false"}, "NOTIFY must be True or False"),
        ({"LISTEN": "false"}, 'LISTEN must be "auto", True or False'),
        ({"LISTEN": 1}, 'LISTEN must be "auto", True or False'),
        ({"POLL_INTERVAL": 0}, "POLL_INTERVAL must be more than zero"),
        ({"POLL_INTERVAL": float("nan")}, "POLL_INTERVAL must be more than zero"),
        ({"KEEP_FAILED": None}, "KEEP_FAILED must be a timedelta"),
        ({"KEEP_FAILED": timedelta.max}, "KEEP_FAILED must be shorter"),
        ({"KEEP_LOGS": "loud"}, "KEEP_LOGS must be a level of logging"),
        ({"KEEP_LOGS": True}, "KEEP_LOGS must be a level of logging"),
        ({"ADMIN_TASKS": "shop.tasks.*"}, "ADMIN_TASKS must be a list of patterns"),
        ({"ADMIN_TASKS": [print]}, "ADMIN_TASKS must be a list of patterns"),
        ({"HEARTBEAT_INTERVAL": 16}, "must be at least twice"),
    ],
)
def test_a_bad_option_is_a_system_check_error(settings, options, fault):
    use(settings, **options)
    [found] = faults()
    assert fault in found


def test_one_alias_of_any_name_may_use_the_backend(settings):
    settings.TASKS = {"mine": {"BACKEND": BACKEND, "OPTIONS": {"CONCURRENCY": 3}}}
    assert (faults(), current_options().concurrency) == ([], 3)
    settings.TASKS = {"mine": {"BACKEND": BACKEND}, "yours": {"BACKEND": BACKEND}}
    assert "Only one alias" in faults()[0]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        (["--concurrency=9"], "needs 11 connections, but POOL_SIZE .* is 10"),
        (["--concurrency=0"], "1 or more"),
        (["--processes=many"], "1 or more"),
        (["--queues= ,"], "names no queue"),
        (["--queues=default, mial"], "'mial' is not in QUEUES: default, mail"),
    ],
)
def test_a_worker_refuses_bad_flags(settings, flags, fault):
    use(settings, ["default", "mail"], POOL_SIZE=10)
    with pytest.raises(CommandError, match=fault):
        call_command("runworker", *flags)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"max_attempts": 0}, "max_attempts must be"),
        ({"backoff": 5}, "backoff must be a function"),
        ({"timeout": timedelta(0)}, "timeout must be more than zero"),
        ({"aliases": "old.path"}, "aliases must be a list"),
        ({"aliases": ["tests.project.old_home.renamed"]}, "belongs to tests.project.tasks.renamed"),
        ({"cron": "61 * * * *"}, "not a cron expression"),
        ({"cron": "0 0 30 2 *"}, "not a cron expression"),
        ({"cron": "@reboot"}, "not a cron expression"),
        ({"cron": "@daily", "cron_timezone": "Mars/Olympus"}, "unknown time zone"),
        ({"cron": "@daily", "every": 60}, "exclude each other"),
        ({"cron_timezone": "UTC"}, "needs cron"),
        ({"every": 60}, "without arguments"),
        ({"rate_limit": "100/week"}, "such as '100/m'"),
        ({"limit_key": str}, "needs max_running or rate_limit"),
    ],
)
def test_a_bad_task_option_is_an_error_where_the_task_is_defined(options, fault):
    with pytest.raises(InvalidTask, match=f"needs_an_argument: .*{fault}"):
        jobs.task(**options)(needs_an_argument)


def test_a_timeout_of_none_lifts_the_default_one():
    options = Options(timeout=60)
    timeouts = [
        AttemptPolicy.of(read_task_options(given), options).timeout
        for given in ({}, {"timeout": None}, {"timeout": timedelta(hours=2)})
    ]
    assert timeouts == [60, float("inf"), 7200]


@given(st.integers(1, 10**9), st.sampled_from("smhdSMHD"), st.sampled_from(["", " ", "\t"]))
def test_a_rate_may_be_typed_loosely(count, unit, gap):
    assert parse_rate(f"{gap}{count}{gap}/{gap}{unit}{gap}") == (
        count,
        SECONDS_BY_UNIT[unit.lower()],
    )


@given(st.text() | st.text("0123456789/smhd-.٣ "))
def test_any_other_text_is_a_rate_or_a_clear_error(text):
    try:
        count, seconds = parse_rate(text)
    except ValueError as error:
        assert "such as '100/m'" in str(error)
    else:
        assert count == int(text.split("/")[0]) > 0
        assert seconds in SECONDS_BY_UNIT.values()


def test_options_that_a_test_patches_in_place_are_seen_and_do_not_linger(settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(settings.TASKS["default"], "OPTIONS", {"MAX_ATTEMPTS": 1})
        assert current_options().max_attempts == 1
    assert current_options().max_attempts == 25
