"""Enqueueing a job again: what is taken over from it, and what stays hidden."""

import json

import pytest
from django.contrib.admin.models import LogEntry

from jobs.masking import HIDDEN
from jobs.models import Job
from jobs.store.payload import dumps
from tests.jobs.admin.conftest import LIST, count_queries, staff, words
from tests.jobs.admin.enqueue import tasks
from tests.jobs.admin.enqueue.conftest import TASKS, call_of, errors, fields, job_of, send
from tests.jobs.admin.rows import make_job

SECRET, OTHER = "hunter2-xyzzy", "correct-horse"


def again(name, /, *args, row=None, **kwargs):
    job = make_job("failed", args=args, task=f"{TASKS}.{name}", **{"kwargs": kwargs} | (row or {}))
    return f"{LIST}{job.id}/again/"


def enqueue_as(tenant, order_id):
    token = tasks.tenant.set(tenant)
    try:
        return tasks.once.enqueue(order_id).id
    finally:
        tasks.tenant.reset(token)


def test_the_form_has_the_jobs_arguments_and_keeps_its_queue_and_priority(starter):
    url = again("export", 7, "rush", limit=None, row={"queue": "slow", "priority": -5})
    page = starter.get(url)
    assert [fields(page)[f"arg-{name}"] for name in ("order_id", "note", "limit")] == [
        "7",
        "rush",
        "",
    ]
    job = job_of(send(starter, page, {"order_id": "8"}))
    assert (job.arguments, job.queue, job.priority) == ('[[8,"rush"],{"limit":null}]', "slow", -5)
    first = Job.objects.get(state="failed")
    assert dict(LogEntry.objects.values_list("object_id", "change_message")) == {
        str(first.id): f"Enqueued again, as {job.id}.",
        str(job.id): f"Enqueued by hand, from the job {first.id}.",
    }
    assert count_queries(starter, url) <= 7


@pytest.mark.parametrize("value", ["a\r\nb\r", "\nb", "\0\ud800", "", None, 7, 1.0, True, [1], {}])
def test_what_is_untouched_stays_exact_whatever_the_annotation_says(starter, value):
    names = ["text", "whole", "number", "flag", "mode", "ids", "prices", "anything"]
    kwargs = dict.fromkeys(names, value)
    job = make_job(task=f"{TASKS}.every_type")
    Job.objects.update(arguments=json.dumps([[], kwargs]))
    assert repr(call_of(send(starter, f"{LIST}{job.id}/again/"))) == repr([[], kwargs])


def test_arguments_that_the_task_no_longer_takes_are_named(starter):
    page = starter.get(again("once", 1, 2, colour="red"))
    assert "so they are left out: 2, colour." in words(page)
    assert call_of(send(starter, page)) == [[1], {}]


def test_untouched_secrets_are_carried_over_and_never_shown(starter):
    data = {"user": "ann", "logins": [{"password": OTHER}], "link": f"/x?t={SECRET}"}
    page = starter.get(
        again("call_api", f"https://ann:{OTHER}@a.example", SECRET, 987654, data=data)
    )
    edited = fields(page)["arg-data"].replace('"ann"', '"bob"')
    refused = send(starter, page, {"data": edited}, when="later")
    response = send(starter, refused, when="now")
    assert call_of(response) == [
        [f"https://ann:{OTHER}@a.example", SECRET, 987654],
        {"data": data | {"user": "bob"}},
    ]
    everything = page.text + refused.text + response.text + str(list(LogEntry.objects.values()))
    assert not [secret for secret in (SECRET, OTHER, "987654") if secret in everything]


def test_secrets_among_args_and_kwargs_are_carried_over(starter):
    page = starter.get(again("every_kind", 1, 2, 3, "a", f"Bearer {SECRET}", pin=987654, size=1))
    assert SECRET not in page.text and "987654" not in page.text
    response = send(starter, page, {"more": dumps({"size": 2, "pin": HIDDEN})})
    assert call_of(response) == [[1, 2, 3, "a", f"Bearer {SECRET}"], {"size": 2, "pin": 987654}]


def test_a_secret_can_be_replaced_and_whoever_may_see_it_does(starter):
    url = again("call_api", "x", SECRET)
    assert call_of(send(starter, url, {"api_key": OTHER})) == [["x", OTHER], {}]
    trusted = staff("trusted", "view_job", "add_job", "view_secrets")
    assert fields(trusted.get(url))["arg-api_key"] == SECRET


ACCOUNTS = [{"user": "ann", "password": SECRET}, {"user": "bob", "password": OTHER}]
BOB = {"user": "bob", "password": HIDDEN}


@pytest.mark.parametrize(
    ("data", "name", "typed"),
    [
        (None, "note", HIDDEN),
        (None, "api_key", f"{HIDDEN}x"),
        (None, "url", f"https://ann:{HIDDEN}@elsewhere.example"),
        ({"password": SECRET}, "data", dumps({"harmless": HIDDEN})),
        ({"password": SECRET}, "data", dumps({"password": HIDDEN, "copy": HIDDEN})),
        ({"password": SECRET}, "data", dumps([HIDDEN])),
        ({SECRET: 1, "n": 1}, "data", dumps({HIDDEN: 1, "n": 2})),
        (ACCOUNTS, "data", dumps([BOB])),
        (ACCOUNTS, "data", dumps([BOB, BOB | {"user": "ann"}])),
    ],
)
def test_dots_that_have_moved_are_refused(starter, data, name, typed):
    url = again("call_api", f"https://ann:{OTHER}@a.example", SECRET, data=data)
    response = send(starter, url, {name: typed})
    assert list(errors(response)) == [name]
    assert "kept only in its own place" in errors(response)[name]
    assert SECRET not in response.text and OTHER not in response.text


@pytest.mark.parametrize("guess", ["", "wrong", SECRET])
def test_a_repeat_is_not_kept_without_its_secret_and_a_right_guess_is_not_told(starter, guess):
    response = send(
        starter, again("call_api", "x", SECRET, note=f"use {SECRET}"), {"api_key": guess}
    )
    assert list(errors(response)) == ["note"]
    assert "would show what is hidden here" in errors(response)["note"]
    assert call_of(send(starter, response, {"note": "new"}))[1] == {"note": "new"}


@pytest.mark.parametrize("row", [{"meta": dumps({"for": SECRET})}, {"fair_key": SECRET}])
def test_meta_or_a_fair_key_that_repeats_a_secret_is_not_kept_without_it(starter, row):
    url = again("call_api", "x", SECRET, row=row)
    response = send(starter, url, {"api_key": OTHER})
    assert "repeats a hidden argument" in errors(response)["__all__"]
    accepted = send(starter, url, {"url": "y"})
    assert job_of(accepted)
    assert SECRET not in response.text + accepted.text


def test_an_error_that_repeats_a_secret_is_masked_and_the_try_is_logged(starter, allow):
    allow("Refuses")
    response = send(starter, again("call_api", "x", SECRET))
    assert f"No more of ['x', '{HIDDEN}']" in words(response)
    assert LogEntry.objects.get().change_message == "Tried to enqueue it again, which was refused."
    assert SECRET not in response.text


def test_the_new_job_belongs_to_the_first_ones_tenant(starter, allow):
    allow("Tenants")
    url = f"{LIST}{enqueue_as('acme', 1)}/again/"
    enqueue_as("zenith", 2), enqueue_as(None, 2)
    page = starter.get(url)
    assert 'tenant "acme"' in words(page, "kept")
    job = job_of(send(starter, page, {"order_id": "2"}))
    assert (job.meta, job.fair_key, Job.objects.count()) == ('{"tenant":"acme"}', "acme", 4)
    assert enqueue_as("acme", 2) == str(job.id)


def test_a_job_of_no_tenant_does_not_get_the_admins(starter, allow):
    allow("Tenants")
    token = tasks.tenant.set("acme")
    try:
        job = job_of(send(starter, again("once", 1)))
    finally:
        tasks.tenant.reset(token)
    assert (job.meta, job.fair_key, enqueue_as(None, 1)) == (None, None, str(job.id))


def test_if_the_scope_cannot_be_told_no_other_tenants_job_stands_for_the_new_one(starter, allow):
    allow("TenantsWithAPrefix")
    enqueue_as(None, 2)
    urls = [f"{LIST}{enqueue_as(tenant, 1)}/again/" for tenant in ("acme", "zenith")]
    jobs = [job_of(send(starter, url, {"order_id": "2"})) for url in urls]
    assert [json.loads(job.meta)["tenant"] for job in jobs] == ["acme", "zenith"]


def test_meta_without_a_scope_leaves_uniqueness_alone_and_the_trace_is_new(starter, allow):
    allow("RequestIds")
    url, existing = f"{LIST}{enqueue_as('first', 1)}/again/", enqueue_as("second", 2)
    assert str(job_of(send(starter, url, {"order_id": "2"})).id) == existing
    job = job_of(send(starter, url, {"order_id": "3"}))
    assert json.loads(job.meta) == {"request_id": "first", "trace_context": "admin"}


def test_the_new_jobs_page_does_not_tell_how_much_of_a_guess_is_right(starter):
    url, shown = again("call_api", "/charges", api_key="sk_live_4eC39HqLyjWD"), set()
    for guess in ("sk_live_4", "sk_live_5", "sk_live_4eC", "sk_live_4eD"):
        job = job_of(send(starter, url, {"note": guess}))
        shown.add(words(starter.get(f"{LIST}{job.id}/change/"), "arguments"))
    assert len(shown) == 1
