"""A call that cannot fit its task is refused at enqueue, and annotations are never evaluated."""

import sys
from functools import wraps
from inspect import signature

import pytest
from asgiref.sync import async_to_sync

import jobs
from jobs.definition import signatures
from jobs.enqueuing.callers import enqueue_for_caller
from jobs.models import Job
from jobs.testing import run_jobs


def supplies_first_argument(function):
    function.__signature__ = signature(function)  # `wraps` copies this, too.

    @wraps(function)
    def wrapper(*args, **kwargs):
        return function("supplied", *args, **kwargs)

    return wrapper


def takes_a_tenant(function):
    @wraps(function)
    def wrapper(tenant):
        return function()

    return wrapper


@jobs.task
def add(a, b, *, times=1):
    return (a + b) * times


@jobs.task(takes_context=True)
def with_context(context, a):
    return a


@jobs.task
def odd_names(a=0, /, **kwargs):
    return kwargs


@jobs.task
@supplies_first_argument
def supplied(first, second):
    return [first, second]


@jobs.task
@supplies_first_argument
async def supplied_async(first):
    return first


@jobs.task
@takes_a_tenant
def for_tenant():
    return "ran"


WAYS = {
    "enqueue": lambda task, *args, **kwargs: task.enqueue(*args, **kwargs),
    "aenqueue": lambda task, *args, **kwargs: async_to_sync(task.aenqueue)(*args, **kwargs),
    "enqueue_many": lambda task, *args, **kwargs: jobs.enqueue_many(
        [jobs.prepare(add, 1, 2), jobs.prepare(task, *args, **kwargs)]
    ),
}


@pytest.mark.django_db
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("task", "args", "kwargs", "cause"),
    [
        (add, [1], {}, "missing a required argument: 'b'"),
        (add, [1, 2, 3], {}, "too many positional"),
        (add, [1, 2], {"tims": 2}, "unexpected keyword argument 'tims'"),
        (add, [1, 2], {"a": 2}, "multiple values for argument 'a'"),
        (with_context, [], {}, "missing a required argument: 'a'"),
        (with_context, [1], {"context": 2}, "multiple values for argument 'context'"),
        (for_tenant, [], {}, "missing a required argument: 'tenant'"),
    ],
)
def test_a_call_that_does_not_fit_is_refused_and_nothing_is_written(way, task, args, kwargs, cause):
    with pytest.raises(TypeError, match=f"{task.module_path} cannot be called .*{cause}"):
        WAYS[way](task, *args, **kwargs)
    assert not Job.objects.exists()


@pytest.mark.django_db
def test_every_call_that_python_accepts_is_enqueued_and_runs():
    add.enqueue(b=1, a=2, times=2)
    with_context.enqueue(a=1)
    odd_names.enqueue(a=1, function=2, positional=3)
    supplied.enqueue("given")
    for_tenant.enqueue("acme")
    assert [result.return_value for result in run_jobs()] == [
        6,
        1,
        {"a": 1, "function": 2, "positional": 3},
        ["supplied", "given"],
        "ran",
    ]


@pytest.mark.django_db
def test_run_jobs_awaits_an_async_task_under_a_plain_decorator():
    supplied_async.enqueue()
    assert [result.return_value for result in run_jobs()] == ["supplied"]


def test_many_calls_of_one_shape_are_judged_once(monkeypatch):
    judged, own_signature = [], signatures._own_signature
    monkeypatch.setattr(
        signatures, "_own_signature", lambda f: judged.append(f) or own_signature(f)
    )
    for number in range(100):
        jobs.prepare(odd_names.using(priority=number), number, only_here=number)
    assert judged == [odd_names.func]


def test_a_view_enqueues_nothing_for_a_task_that_cannot_take_its_body():
    with pytest.raises(TypeError, match="missing a required argument: 'b'"):
        enqueue_for_caller(add, [{}], {}, "a caller")


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are lazy from Python 3.14 on.")
def test_an_annotation_may_be_imported_for_type_checkers_only(project):
    project.install_queue()
    project.add("settings.py", 'ALLOWED_HOSTS = ["testserver"]')
    project.add(
        "shop/tasks.py",
        """
        from typing import TYPE_CHECKING
        from jobs import task

        if TYPE_CHECKING:
            from shop.types import Context, Password, Report

        @task(unique=True, takes_context=True, max_attempts=1)
        def sign_in(context: Context, password: Password) -> Report:
            raise ValueError(password)

        @task(every=60)
        def report() -> Report: ...
        """,
    )
    project.add(
        "urls.py",
        """
        from django.urls import include
        from jobs.views import submit
        from shop.tasks import sign_in
        urlpatterns += [path("sign-in", submit(sign_in)), path("", include("jobs.urls"))]
        """,
    )
    project.manage("migrate")
    project.shell(
        """
        from django.contrib.auth.models import Permission, User
        from django.test import Client
        from jobs.models import ApiKey
        from jobs.testing import run_jobs
        from shop.tasks import sign_in

        result = sign_in.enqueue("swordfish")
        assert sign_in.enqueue(password="swordfish").id == result.id
        key = ApiKey(name="test")
        client = Client(headers={"X-API-Key": key.generate()})
        key.save()
        location = client.post("/sign-in", '"swordfish"', "application/json")["Location"]
        run_jobs(raise_errors=False)

        user = User.objects.create(username="viewer", is_staff=True)
        user.user_permissions.add(Permission.objects.get(codename="view_job"))
        client.force_login(user)
        for url in [location, "/admin/jobs/job/", f"/admin/jobs/job/{result.id}/"]:
            page = client.get(url)
            assert page.status_code == 200 and b"swordfish" not in page.content, url
        """
    )
