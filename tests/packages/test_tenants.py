"""A project on django-tenants, which keeps its tenant on Django's connection object."""

import json

import pytest

from tests.jobs.test_docs import DOCS, examples, file_of

SETTINGS = """
    SHARED_APPS = ["django_tenants", *INSTALLED_APPS]
    TENANT_APPS = ["notes"]
    INSTALLED_APPS = SHARED_APPS + TENANT_APPS
    DATABASES["default"]["ENGINE"] = "django_tenants.postgresql_backend"
    DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
    TENANT_MODEL, TENANT_DOMAIN_MODEL = "shop.Client", "shop.Domain"
    MIGRATION_MODULES = {}
"""
MODELS = """
    from django_tenants.models import DomainMixin, TenantMixin

    class Client(TenantMixin):
        pass

    class Domain(DomainMixin):
        pass
"""
NOTES = """
    from django.db import models

    class Note(models.Model):
        text = models.TextField()
"""
WRITING_TASKS = """
    import asyncio

    from notes.models import Note

    def note_failure(result):
        Note.objects.create(text=f"failed for {result.args[0]}")

    @task(unique=True)
    def write(number):
        Note.objects.create(text=f"{number} for {connection.schema_name}")

    @task(unique=True)
    async def write_async(number):
        await asyncio.sleep(0.001)
        await Note.objects.acreate(text=f"{number} for {connection.schema_name}")

    @task(max_attempts=1, on_failure=note_failure)
    def fail(name):
        raise ValueError
"""
ENQUEUE_FOR_BOTH = """
    from django_tenants.utils import schema_context
    from shop.tasks import *

    Client.objects.create(schema_name="zenith")
    for number in range(500):
        for name in ("acme", "zenith"):
            with schema_context(name):
                [write, write_async][number % 2].enqueue(number)
                if number == 0:
                    fail.enqueue(name)
    look.enqueue()
"""
TASKS = """
    import multiprocessing

    from django.db import connection

    from jobs import task
    from shop.models import Client

    def schema(*ignored):
        with connection.cursor() as cursor:
            return cursor.execute("SELECT current_schema()").fetchone()[0]

    @task
    def look(tenant=None, fork=False):
        if tenant:
            Client.objects.get(schema_name=tenant).activate()
        found = schema()
        if fork:
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map(schema, range(4)) == [found] * 4
        return found
"""


@pytest.fixture
def tenants(project):
    project.install_queue()
    project.add("settings.py", SETTINGS)
    project.add("notes/__init__.py", "")
    project.add("notes/models.py", NOTES)
    project.add("shop/models.py", MODELS)
    project.add("shop/tasks.py", TASKS)
    project.manage("makemigrations", "shop", "notes")
    project.manage("migrate_schemas", "--shared")
    project.shell("from shop.models import Client; Client.objects.create(schema_name='acme')")
    return project


def test_a_job_does_not_run_in_the_schema_of_the_job_before_it(tenants):
    for caches_search_path in (False, True):
        tenants.add("settings.py", f"TENANT_LIMIT_SET_CALLS = {caches_search_path}")
        tenants.enqueue("look.enqueue('acme')", "look.enqueue()", "look.enqueue('acme', fork=True)")
        tenants.manage("runworker", "--burst")
    results = [json.loads(result or "null") for (result,) in tenants.jobs("look", "result")]
    assert results == ["acme", "public", "acme"] * 2


def test_with_the_guides_middleware_each_job_runs_in_its_tenants_schema(tenants):
    for example in examples(DOCS / "guides/django-tenants.md"):
        tenants.add(file_of(example), example)
    tenants.add("shop/tasks.py", WRITING_TASKS)
    tenants.shell(ENQUEUE_FOR_BOTH)
    tenants.manage("runworker", "--burst", "--concurrency=8", "--processes=1")
    for name in ("acme", "zenith"):
        notes = [text for (text,) in tenants.sql(f"SELECT text FROM {name}.notes_note")]
        assert sorted(notes) == sorted(f"{each} for {name}" for each in [*range(500), "failed"])
    assert tenants.jobs("look", "result") == [('"public"',)]
