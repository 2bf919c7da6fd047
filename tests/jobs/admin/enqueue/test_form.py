"""The form that is made from a task's signature, and what it enqueues."""

import sys
from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import LogEntry

from jobs.admin.enqueue.docstrings import read_descriptions, read_summary
from jobs.definition.tasks_api import task_backends
from jobs.models import Job
from tests.jobs.admin.conftest import LIST, count_queries, page_of, staff, words
from tests.jobs.admin.enqueue import tasks
from tests.jobs.admin.enqueue.conftest import TASKS, call_of, errors, fields, form_of, job_of, send
from tests.jobs.admin.rows import make_job, make_worker


def test_the_list_has_the_allowed_tasks_and_names_a_pattern_that_matches_none(starter, allow):
    allow(patterns=[f"{TASKS}.ex*", "shop.tsaks.*"])
    text = words(starter.get(f"{LIST}enqueue/"))
    assert "export Send one order to the <b>warehouse</b>." in text
    assert "every_type" not in text
    assert "“shop.tsaks.*” in ADMIN_TASKS matches no task" in text


def test_a_module_that_a_pattern_names_is_imported(starter, allow, tmp_path, monkeypatch):
    (tmp_path / "rarely_used.py").write_text("from jobs import task\n@task\ndef mend(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    allow(patterns=["*"])
    assert starter.get(f"{LIST}enqueue/rarely_used.mend/").status_code == 404
    assert "rarely_used" not in sys.modules
    allow(patterns=["rarely_used.*"])
    assert starter.get(f"{LIST}enqueue/rarely_used.mend/").status_code == 200


@pytest.mark.parametrize("path", [f"{TASKS}.once", "jobs.tasks.on_failure", "jobs.tasks.x"])
def test_no_route_takes_another_task(starter, allow, path):
    allow(patterns=[f"{TASKS}.export", "jobs.*"])
    job = make_job(task=path, args=[1])
    for url in f"{LIST}enqueue/{path}/", f"{LIST}{job.id}/again/":
        assert starter.get(url).status_code == 404
        assert starter.post(url, {"when": "now", "arg-order_id": "1"}).status_code == 404
    assert "Enqueue again" not in words(starter.get(page_of(job)))


@pytest.mark.parametrize("permissions", [["view_job", "change_job"], ["add_job"]])
def test_every_route_needs_the_permission(starter, permissions):
    client, job = staff("other", *permissions), make_job(task=f"{TASKS}.once", args=[1])
    routes = ["enqueue/", f"enqueue/{TASKS}.once/", f"{job.id}/again/", "stored-schedule/delete/"]
    for route in routes:
        assert client.get(LIST + route).status_code == client.post(LIST + route).status_code == 403
    assert "Enqueue again" not in words(client.get(page_of(job)))
    assert "Enqueue again" in words(starter.get(page_of(job)))


def test_a_job_is_enqueued_and_logged_and_untouched_defaults_are_left_out(starter):
    page = starter.get(form_of("export"))
    assert "The number on the receipt. A whole number. Required." in words(page, "arguments")
    assert (fields(page)["arg-note"], fields(page)["arg-dry_run"]) == ("none", "false")
    response = send(starter, page, {"order_id": "4711"})
    job = job_of(response)
    assert (job.state, job.arguments) == ("available", "[[4711],{}]")
    assert "The job was enqueued. This job is waiting for a worker" in words(response)
    logged = LogEntry.objects.values_list("user__username", "object_id", "change_message")
    assert list(logged) == [("starter", str(job.id), "Enqueued by hand.")]
    assert count_queries(starter, form_of("export")) <= 5


def test_a_default_that_is_deleted_gives_none_or_an_empty_text(starter):
    typed = {"order_id": "1", "note": "", "limit": " ", "dry_run": ""}
    assert call_of(send(starter, form_of("export"), typed)) == [[1], {"note": "", "limit": None}]


def test_a_secret_default_is_not_shown(starter):
    page = starter.get(form_of("call_api"))
    assert "from-the-settings" not in page.text
    assert call_of(send(starter, page, {"url": "x"})) == [["x"], {}]


RIGHT = [
    ("text", "007", "007"),
    ("text", "null", "null"),
    ("text", '\n "two"\nlines ', '\n "two"\nlines '),
    ("whole", " 007\N{NO-BREAK SPACE}", 7),
    ("whole", "\N{LEFT-TO-RIGHT MARK}\N{MINUS SIGN}12", -12),
    ("whole", "9007199254740993", 9007199254740993),
    ("number", " 1e3 ", 1000.0),
    ("number", "2", 2.0),
    ("number", "9007199254740993", 9007199254740993),
    ("flag", "false", False),
    ("mode", "1", 1),
    ("mode", '"1"', "1"),
    ("size", '"l"', "l"),
    ("ids", "[1,\n 9007199254740993]\n", [1, 9007199254740993]),
    ("prices", '{"a": [1, 2.5]}', {"a": [1, 2.5]}),
    ("amount", '"1.10"', "1.10"),
    ("request", "{}", {}),
    ("anything", "null", None),
]


@pytest.mark.parametrize(("name", "typed", "meant"), RIGHT)
def test_the_task_gets_what_was_meant(starter, name, typed, meant):
    call = call_of(send(starter, form_of("every_type"), {name: typed}))
    assert repr(call) == repr([[], {name: meant}])


WRONG = [
    ("text", "a\0b", "NUL"),
    ("whole", "1,000", "whole number"),
    ("whole", "1.5", "whole number"),
    ("whole", "9" * 5000, "whole number"),
    ("number", "1,5", "no comma"),
    ("number", "nan", "Enter a number"),
    ("number", "1e999", "Enter a number"),
    ("ids", "[1, true]", "ids[1] must be a whole number."),
    ("ids", "7", "ids must be a list"),
    ("prices", '{"a": [1, "2"]}', 'prices["a"][1] must be a number.'),
    ("prices", '{"a": [NaN]}', "no NaN"),
    ("anything", "007", "not valid JSON"),
    ("anything", "[" * 100_000, "nested too deeply"),
]


@pytest.mark.parametrize(("name", "typed", "message"), WRONG, ids=range(len(WRONG)))
def test_a_wrong_value_gets_a_message_at_its_field_and_all_is_kept(starter, name, typed, message):
    response = send(starter, form_of("every_type"), {"amount": '"<kept>"', name: typed})
    assert list(errors(response)) == [name]
    assert message in words(response, "arguments")
    assert (fields(response)[f"arg-{name}"], fields(response)["arg-amount"]) == (typed, '"<kept>"')
    assert not Job.objects.exists()


def test_a_missing_value_and_one_that_is_not_in_the_menu_are_refused(starter):
    response = send(starter, form_of("export"), {"dry_run": "1"}, when="never")
    assert list(errors(response)) == ["order_id", "dry_run", "when"]


def test_each_kind_of_parameter_gets_its_argument(starter):
    page = starter.get(form_of("every_kind"))
    assert "arg-context" not in fields(page)
    assert call_of(send(starter, page, {"first": "1", "third": "3"})) == [[1], {"third": 3}]
    typed = {"first": "1", "third": "3", "rest": '["a"]', "more": '{"first": 5}'}
    call = call_of(send(starter, form_of("every_kind"), typed))
    assert call == [[1, 2, 3, "a"], {"first": 5}]
    for name, text in [("third", ""), ("more", '{"third": 5}'), ("rest", "[1]")]:
        assert list(errors(send(starter, form_of("every_kind"), typed | {name: text}))) == [name]


def test_a_parameter_may_have_the_name_of_one_of_the_forms_own_fields(starter):
    names = ["when", "name", "csrfmiddlewaretoken", "next", "errors", "self"]
    assert call_of(send(starter, form_of("clash"), {name: name for name in names})) == [names, {}]


def test_a_mistake_that_is_sent_and_corrected_a_second_time_makes_no_second_job(starter):
    page = starter.get(form_of("export"))
    for _time in range(2):
        response = send(starter, send(starter, page, {"order_id": "x"}), {"order_id": "7"})
    assert "had already been sent" in words(response)
    assert Job.objects.count() == 1


def test_later_warns_if_no_worker_would_take_the_job(starter):
    def later(order_id):
        timing = {"when": "later", "run_after": "2099-01-01T09:00"}
        return words(send(starter, form_of("once"), {"order_id": order_id}, **timing))

    assert "no live worker takes it" in later("1")
    make_worker()
    assert "no live worker" not in later("2")


@pytest.mark.parametrize("use_tz", [True, False])
def test_later_is_in_the_time_zone_that_the_page_names(starter, settings, use_tz):
    settings.TIME_ZONE, settings.USE_TZ = "Asia/Tokyo", use_tz
    page = starter.get(form_of("once"))
    assert "In the time zone Asia/Tokyo" in words(page)
    response = send(starter, page, {"order_id": "1"}, when="later", run_after="2099-01-01T09:00")
    assert "not due before 2099-01-01 09:00:00 JST" in words(response)
    result = task_backends["default"].get_result(str(job_of(response).id))
    assert result.task.run_after.timestamp() == datetime(2099, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("typed", ["", "soon", "2001-01-01T00:00", "2099-03-29T02:30"])
def test_a_time_that_is_missing_past_or_skipped_by_the_clocks_is_refused(starter, settings, typed):
    settings.TIME_ZONE = "Europe/Berlin"
    response = send(starter, form_of("once"), {"order_id": "1"}, when="later", run_after=typed)
    assert list(errors(response)) == ["run_after"]
    assert job_of(send(starter, response, when="now")).state == "available"


def test_a_duplicate_is_reported_as_such(starter):
    first = tasks.once.enqueue(7)
    response = send(starter, form_of("once"), {"order_id": "7"})
    assert str(job_of(response).id) == first.id
    assert "No new job was made, because the task is unique" in words(response)
    assert LogEntry.objects.get().change_message == "Enqueued a duplicate by hand."


def test_a_debounced_job_takes_the_arguments_and_cannot_be_given_a_time(starter):
    tasks.save.enqueue(1, "old")
    page = starter.get(form_of("save"))
    assert "Later" not in words(page)
    response = send(starter, page, {"page": "1", "text": "new"})
    assert "It has your arguments now" in words(response)
    assert Job.objects.get().arguments == '[[1,"new"],{}]'


def test_a_limit_applies_and_an_error_of_its_key_is_shown(starter):
    response = send(starter, form_of("limited"), {"token": "abc", "count": "1"})
    assert "Nothing was enqueued. ValueError: invalid literal" in words(response)
    assert "This came from the limit's key function" in words(response)
    assert job_of(send(starter, response, {"token": "12"})).max_running == 1


def test_a_refusal_by_middleware_is_shown_and_leaves_nothing(starter, allow):
    allow("Refuses")
    response = send(starter, form_of("once"), {"order_id": "7"})
    assert "Nothing was enqueued. PermissionError: No more of [7]" in words(response)
    assert fields(response)["arg-order_id"] == "7"
    assert not Job.objects.exists() and not LogEntry.objects.exists()


def test_arguments_that_are_too_large_together_are_refused(starter):
    response = send(starter, form_of("every_type"), {"text": "é" * 600_000})
    assert "larger than 1 MiB" in errors(response)["__all__"]


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    ids (list[int]): The orders,\n        in: turn.\n    **more: Others.",
        ":param list[int] ids: The orders,\n    in: turn.\n:type ids: list\n:param more: Others.",
        "Parameters\n----------\nids : list\n    The orders,\n    in: turn.\n**more\n    Others.",
    ],
)
def test_descriptions_are_read_in_three_styles(section):
    def function():
        pass

    function.__doc__ = f"Ship\nthem.\n{section}"
    descriptions = read_descriptions(function)
    assert read_summary(function) == "Ship them."
    assert (descriptions["ids"], descriptions["more"]) == ("The orders, in: turn.", "Others.")
