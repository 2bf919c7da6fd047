"""The list of a job's children, when they are too many to count exactly."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.admin.queries import many_related, selection
from jobs.models import Dependency, Job
from tests.jobs.admin.conftest import LIST, follow_link, listed, words
from tests.jobs.admin.rows import make_job, make_jobs
from tests.jobs.admin.test_causes import scans_of


@pytest.fixture
def family(db, monkeypatch):
    monkeypatch.setattr(selection, "EXACT_UP_TO", 60)
    monkeypatch.setattr(many_related, "SAMPLE_ONE_IN", 10)
    parent, children = make_job("waiting"), [job.id for job in make_jobs(1000, "completed")]
    Dependency.objects.bulk_create(
        Dependency(job=parent, upstream_id=child, always=True, is_child=True) for child in children
    )
    make_jobs(5, "completed")
    return f"{LIST}?children_of={parent.id}", children


def test_the_pages_and_the_count_leave_out_deleted_children(viewer, family):
    url, children = family
    Job.objects.filter(id__in=children[80:980]).delete()
    first = viewer.get(url)
    second = follow_link(viewer, first, "before")
    assert listed(first) + listed(second) == (children[:80] + children[980:])[::-1]
    assert "≈ 100 jobs estimated" in words(second) and "Older" not in words(second)


def test_another_filter_still_applies(viewer, family):
    url, children = family
    Job.objects.filter(id=children[7]).update(state="cancelled")
    assert listed(viewer.get(f"{url}&state=cancelled")) == [children[7]]


def test_only_a_page_and_a_sample_of_the_children_are_looked_up(viewer, family):
    with CaptureQueriesContext(connection) as queries:
        viewer.get(family[0])
    related = [query["sql"] for query in queries if "is_child" in query["sql"]]
    scans = [scan for sql in related for scan in scans_of(sql)]
    assert sum(scan["Actual Rows"] * scan["Actual Loops"] for scan in scans) == 100 + 51
