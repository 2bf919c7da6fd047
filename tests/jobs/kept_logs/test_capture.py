"""Which records are kept, and as what. `run_jobs` hears them in the same way as a runner."""

import logging
from datetime import timedelta
from logging.handlers import BufferingHandler

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.attempt.logs.lines import CUT
from jobs.testing import run_jobs
from tests.jobs.kept_logs import tasks
from tests.jobs.kept_logs.helpers import kept, numbers


@pytest.fixture
def logger(request):
    """A child of a logger that no other test has set up."""
    return logging.getLogger(request.node.name.replace(".", "_")).getChild("tasks")


@pytest.fixture
def printed(logger, caplog):
    """That logger's lines that reach the root's handler. Django 6 adds its own about each task."""
    return lambda: [text for name, _, text in caplog.record_tuples if name == logger.name]


@pytest.fixture
def logged(start):
    def run(function):
        result = start(lambda job: function() and None)
        run_jobs()
        return kept(result)

    return run


def test_info_is_kept_though_the_root_logger_prints_only_warnings(logger, logged, printed):
    def log():
        logger.debug("detail")
        logger.info("%d orders", 3)
        logging.LoggerAdapter(logger).info("adapted")
        logger.warning("slow")

    assert logged(log) == ["3 orders", "adapted", "slow"]
    assert printed() == ["slow"]
    assert not logger.isEnabledFor(logging.INFO)


def test_a_logger_that_does_not_propagate_is_kept_and_prints_as_before(logger, logged):
    logger.parent.propagate = False
    logger.parent.setLevel("ERROR")
    logger.parent.addHandler(handler := BufferingHandler(10))
    assert logged(lambda: [logger.info("quiet"), logger.error("loud")]) == ["quiet", "loud"]
    assert [record.msg for record in handler.buffer] == ["loud"]


def test_a_library_that_was_given_a_level_and_no_handler_stays_silent(logger, logged):
    logger.parent.setLevel("WARNING")
    logger.parent.addHandler(logging.NullHandler())
    assert logged(lambda: [logger.info("a signed URL"), logger.warning("retry")]) == ["retry"]


def test_a_loggers_filter_drops_and_changes_what_is_kept(logger, logged):
    def redact(record):
        record.msg = record.msg.replace("4242", "****")
        return record.msg != "noise"

    logger.addFilter(redact)
    assert logged(lambda: [logger.info("noise"), logger.info("card 4242")]) == ["card ****"]


def test_a_record_from_another_process_is_handled_as_before_and_not_kept(logger, logged, printed):
    fields = {"name": logger.name, "msg": "passed on", "levelno": logging.INFO, "process": -1}
    record = logging.makeLogRecord(fields)
    assert logged(lambda: logger.handle(record)) == []
    assert printed() == ["passed on"]


def test_a_record_that_is_handed_to_a_logger_is_kept_and_printed_as_before(logger, logged, printed):
    """That is how loguru's lines get here. `handle` does not ask for the logger's level."""
    record = logger.makeRecord(logger.name, logging.INFO, "", 0, "handed over", (), None)
    assert logged(lambda: logger.handle(record)) == ["handed over"]
    assert printed() == ["handed over"]


@pytest.mark.parametrize(
    ("called", "changed", "is_kept", "is_printed"),
    [
        ("ERROR", "INFO", True, True),
        ("INFO", "ERROR", True, False),
        ("INFO", "DEBUG", False, False),
    ],
)
def test_a_filter_that_changes_the_level_changes_nothing_that_is_printed(
    logger, logged, printed, called, changed, is_kept, is_printed
):
    def change_level(record):
        record.levelno = getattr(logging, changed)
        return True

    logger.addFilter(change_level)
    assert logged(lambda: logger.log(getattr(logging, called), "line")) == ["line"] * is_kept
    assert printed() == ["line"] * is_printed


def test_a_level_that_a_task_lowers_applies_to_the_handlers_at_once(logger, logged, printed):
    def log():
        logger.info("before")
        logger.setLevel("INFO")
        logger.info("after")

    assert logged(log) == ["before", "after"]
    assert printed() == ["after"]


def test_without_the_option_nothing_is_heard_or_written(logger, start, use_options):
    use_options()
    result = start(lambda job: logger.warning("slow") or logger.isEnabledFor(logging.INFO))
    with CaptureQueriesContext(connection) as queries:
        assert run_jobs()[0].return_value is False
    assert not [query for query in queries if "attemptlog" in query["sql"]]
    assert kept(result) == []


def test_djangos_own_lines_about_a_job_are_not_kept(logged):
    assert logged(lambda: None) == []


def test_a_traceback_is_kept_and_a_long_one_keeps_its_end(logger, logged):
    def there(depth):
        back(depth)

    def back(depth):
        there(depth - 1) if depth else int("seven")

    def log():
        for depth in (0, 100):
            try:
                back(depth)
            except ValueError:
                logger.exception("no number")

    short, long = logged(log)
    assert short.startswith("no number\nTraceback (most recent call last):\n")
    assert long.startswith("no number\n[... the start of this traceback was cut ...]\n  File")
    assert short.endswith("with base 10: 'seven'") and long.endswith("with base 10: 'seven'")


def test_text_that_postgresql_refuses_is_escaped(logger, logged):
    text = f"a\0b\udc80c\x1b{CUT}é\u2028\r\nd"
    assert logged(lambda: logger.info(text)) == ["a\\x00b\\udc80c\\x1b\\x18é\u2028\r\nd"]


def test_arguments_that_cannot_be_formatted_do_not_fail_the_job(logger, logged):
    lines = logged(lambda: logger.info("%d orders", "three"))
    assert lines == ["(could not be formatted: TypeError) %d orders"]


def test_a_line_of_100_mb_keeps_its_start(logger, logged):
    assert logged(lambda: logger.info("é" * 10**8)) == ["é" * 4000 + f"\n{CUT}"]


@pytest.mark.parametrize("character", ['"', "\0", "\udc80", "🙂"], ids=ascii)
def test_the_longest_lines_leave_room_for_the_last(logger, logged, character):
    error = ValueError(text := character * 9000)
    for _ in range(5):
        error.add_note(text)
    lines = logged(lambda: [logger.info(f"{n}{text}", exc_info=error) for n in range(9)])
    assert lines[-1].startswith("8")


def test_the_first_and_last_hundred_lines_are_kept(db):
    result = tasks.flood.enqueue(1000)
    run_jobs()
    assert kept(result) == [*numbers(100), 800, *numbers(900, 1000)]


def test_the_runs_between_sleeps_share_their_attempts_lines(logger, start):
    def work(job):
        for run in range(12):
            job.step(f"log {run}", lambda r=run: [logger.info(30 * r + n) for n in range(30)])
            job.sleep(f"sleep {run}", timedelta(days=1))

    result = start(work)
    run_jobs(include_scheduled=True)
    assert kept(result) == [*numbers(100), 160, *numbers(260, 360)]
