"""The picture of a workflow: its boxes and arrows, what it marks, and what it leaves out."""

import html
import random
import re
from itertools import combinations, pairwise, product
from uuid import uuid4

import pytest

from jobs import prepare
from jobs.admin.workflow import counts
from jobs.admin.workflow.diagram import MAX_BOXES
from jobs.admin.workflow.groups import MAX_GROUPS
from jobs.admin.workflow.layout import Layout, Size
from jobs.models import Dependency, Job
from tests.jobs.admin.conftest import LIST, count_queries, listed, page_of, staff, words
from tests.jobs.admin.rows import make_dependent, make_job, make_jobs
from tests.jobs.admin.workflow_rows import analyse, link, make_chain, make_waiting, rows_read
from tests.jobs.steps.helpers import run
from tests.jobs.steps.tasks import double


def url_of(job):
    return f"{LIST}{job.id}/workflow/"


def boxes(page, kind=None):
    return [box for box in page.context_data["picture"].boxes if kind in (None, box.kind)]


def label(box):
    return f"{box.name} x {box.counts.total}" if box.counts else box.name


def arrows(page):
    """Such as "a > b", with its kind and its mark unless they are the usual ones."""
    return {
        " ".join([label(source), ">", label(box), arrow.kind, arrow.mark.name.lower()])
        .replace(" after", "")
        .removesuffix(" none")
        for box in boxes(page)
        for source, arrow in box.waits_for
    }


def by_state(box):
    return {row.state: str(row.count) for row in box.rows}


def set_state(jobs, state):
    ids = [job.id for job in jobs]
    Job.objects.filter(id__in=ids).update(state=state, blocked=False)
    Dependency.objects.filter(upstream_id__in=ids).update(met=state == "completed")


def make_chains(count, *tasks):
    """Chains of jobs that all wait, and then one join."""
    layers = [make_waiting(count, task=task) for task in tasks]
    for earlier, later in pairwise(layers):
        link(zip(earlier, later, strict=True))
    return *layers, make_dependent_on(layers[-1], task="join")


def make_dependent_on(jobs, **fields):
    [job] = make_waiting(1, **fields)
    link((upstream, job) for upstream in jobs)
    return job


class TestSmallWorkflows:
    def test_a_diamond_looks_the_same_from_each_job_and_marks_what_blocks_it(self, viewer):
        root = make_job("completed", task="root")
        failed, running = make_job("failed", task="pay"), make_job("running", task="pack")
        link([(root, failed), (root, running)])
        join = make_dependent(failed, running, task="join")
        make_dependent(join, always=True, task="tidy")
        hook = make_job("available", task="tell")
        Dependency.objects.create(job=hook, upstream=failed, always=True, met=True)
        shared = {"root > pay", "root > pack", "pay > tell always"}
        shared |= {"pay > join stalled", "join > tidy always stalled"}
        assert arrows(viewer.get(url_of(root))) == {*shared, "pack > join"}
        page = viewer.get(url_of(join))
        assert arrows(page) == {*shared, "pack > join awaited"}
        assert [box.name for box in boxes(page) if box.is_current] == ["join"]
        assert "pay has failed, and holds up 2 jobs. ValueError boom" in words(page, "stalled")
        picture = re.search(r'<section id="picture".*?</section>', page.text, re.DOTALL)[0]
        assert all(f'href="{page_of(job)}"' in picture for job in Job.objects.all())
        assert re.search(
            r"\d\. join current job waiting held up by a failed job \d\. pa\w+, \d\. pa\w+",
            words(page, "text"),
        )

    def test_children_and_awaited_jobs_point_to_the_job_that_waits(self, viewer, start):
        other = make_job("running", task="other")
        awaited = double.enqueue(1)
        Dependency.objects.create(job_id=awaited.id, upstream=other, always=False)
        Job.objects.filter(id=awaited.id).update(state="waiting", blocked=True)
        job = start(lambda job: job.wait_for_jobs("pack", [awaited, prepare(double, 2)]))
        run()
        page = viewer.get(url_of(job))
        assert arrows(page) == {
            "other > double awaited",
            "double > play step awaited",
            "double > play child",
        }
        assert "double (enqueued by a step)" in words(page, "text")

    def test_a_deleted_upstream_job_is_a_box_without_a_link(self, viewer):
        gone = make_job("completed")
        job = make_dependent(gone)
        Job.objects.filter(id=gone.id).delete()
        page = viewer.get(url_of(job))
        assert arrows(page) == {"Deleted job > notify"}
        assert page_of(gone) not in page.text

    def test_a_job_on_its_own_says_so_and_a_missing_one_is_not_found(self, viewer):
        assert "waits for no other job" in words(viewer.get(url_of(make_job())))
        assert viewer.get(f"{LIST}{uuid4()}/workflow/").status_code == 404
        assert viewer.get(f"{LIST}nonsense/workflow/").status_code == 404

    def test_it_needs_the_permission_to_view_jobs(self, db):
        assert staff("nobody").get(url_of(make_job())).status_code == 403

    def test_it_refreshes_until_the_last_job_has_finished(self, viewer):
        first = make_job("completed")
        last = make_dependent(first)
        assert "data-live data-refresh" in viewer.get(url_of(first)).text
        set_state([last], "completed")
        assert "data-live data-refresh" not in viewer.get(url_of(first)).text

    def test_secrets_are_masked_and_names_stay_text(self, viewer, trusted):
        fields = {"kwargs": {"password": "hunter2-xyzzy"}, "error_message": "bad hunter2-xyzzy"}
        failed = make_job("failed", task="a.<script>" + "w" * 300, **fields)
        link((failed, job) for job in make_waiting(20, task="a.<script>"))
        page = viewer.get(url_of(failed))
        assert "hunter2" not in page.text
        assert "<script>" not in page.text
        assert "hunter2" in trusted.get(url_of(failed)).text

    def test_coordinates_are_not_written_as_local_numbers(self, viewer, settings):
        settings.USE_THOUSAND_SEPARATOR = True
        page = viewer.get(url_of(make_chain(make_job(), 8)[0]))
        assert re.search(r'translate\(\d{4} \d+\)"', page.text)
        assert re.search(r'viewBox="0 0 \d{4} \d+"', page.text)


class TestGroups:
    def test_a_fan_out_is_one_box_whose_counts_link_to_those_jobs(self, viewer):
        root = make_job("completed", task="root")
        done, due = make_jobs(30, "completed", task="a"), make_jobs(10, task="a")
        link((root, job) for job in done + due)
        make_jobs(3, task="a")
        page = viewer.get(url_of(root))
        assert arrows(page) == {"root > a x 40"}
        [group] = boxes(page, "group")
        assert by_state(group) == {"available": "10", "completed": "30"}
        assert f'href="{LIST}?waits_for={root.id}&amp;state=available"' in page.text
        assert "≈" not in words(page)

    def test_the_current_job_has_a_box_of_its_own_beside_its_group(self, viewer):
        first, _second, _join = make_chains(40, "a", "b")
        page = viewer.get(url_of(first[17]))
        assert arrows(page) == {"a > b", "b > join", "a x 40 > b x 40", "b x 40 > join"}

    def test_a_join_that_also_waits_for_the_start_is_not_folded(self, viewer):
        root, middle = make_job("completed", task="root"), make_jobs(40, task="a")
        link((root, job) for job in middle)
        make_dependent_on([root, *middle], task="join")
        page = viewer.get(url_of(root))
        assert [label(box) for box in boxes(page)] == ["root", "a, join x 41", "join"]

    def test_fans_within_a_fan_are_one_box(self, viewer):
        root, middle = make_job("completed", task="root"), make_jobs(14, "completed", task="a")
        leaves = make_jobs(14 * 15, task="b")
        link([(root, job) for job in middle] + list(zip(middle * 15, leaves, strict=True)))
        assert arrows(viewer.get(url_of(root))) == {"root > a x 14", "a x 14 > b x 210"}

    def test_the_one_job_of_a_fan_in_that_is_still_waited_for_marks_its_box(self, viewer):
        jobs, join = make_chains(100, "a")
        set_state(jobs, "completed")
        set_state([jobs[41]], "available")
        assert arrows(viewer.get(url_of(join))) == {"a x 100 > join awaited"}

    def test_deleted_jobs_are_counted_but_not_linked(self, viewer):
        jobs, join = make_chains(20, "a")
        Job.objects.filter(id__in=[job.id for job in jobs[:15]]).delete()
        page = viewer.get(url_of(join))
        assert by_state(boxes(page, "group")[0]) == {"waiting": "5", "deleted": "15"}
        assert "state=deleted" not in page.text

    def test_one_failed_job_among_many_chains_is_found_beyond_the_sample(self, viewer, monkeypatch):
        monkeypatch.setattr(counts, "SAMPLED_JOBS", 100)
        first, second, join = make_chains(1000, "a", "b")
        set_state(first, "available")
        set_state([first[777]], "failed")
        make_job("failed", task="a")
        for current in (join, first[3]):
            page = viewer.get(url_of(current))
            assert {"a > b stalled", "b > join stalled"} < arrows(page)
            assert page_of(second[777]) in page.text
            assert "a has failed, and holds up 2 jobs." in words(page, "stalled")
            assert "estimated from a sample" in words(page)
        a, b = boxes(page, "group")
        assert (label(a), label(b)) == ("a x ≈\N{NO-BREAK SPACE}1,000", "b x 1,000")
        assert by_state(a)["failed"] == "1"
        [query] = [row.query for row in a.rows if row.state == "failed"]
        assert listed(viewer.get(f"{LIST}?{query}")) == [first[777].id]

    def test_where_too_many_jobs_have_failed_to_check_the_box_still_links_to_its_own(
        self, viewer, monkeypatch
    ):
        monkeypatch.setattr(counts, "SAMPLED_JOBS", 50)
        monkeypatch.setattr(counts, "SOUGHT_JOBS", 5)
        _jobs, join = make_chains(100, "a")
        make_jobs(10, "failed", task="a")
        page = viewer.get(url_of(join))
        assert "failed: none found" in words(page, "text")
        assert f"?awaited_by={join.id}&state=failed" in html.unescape(page.text)

    def test_jobs_to_which_many_of_a_sample_lead_are_not_overcounted(self, viewer, monkeypatch):
        monkeypatch.setattr(counts, "SAMPLED_JOBS", 600)
        root, first = make_job("completed"), make_jobs(1200, task="a")
        pairs = zip(first, make_waiting(600, task="b") * 2, strict=True)
        link([*((root, job) for job in first), *pairs])
        [_, second] = boxes(viewer.get(url_of(root)), "group")
        assert second.counts.total.value == pytest.approx(600, rel=0.05)

    @pytest.mark.parametrize(
        "route", ["x", "{}", "{}.", "{}.nephews", "{}.waits_for'", "{}" + ".waits_for" * 9]
    )
    def test_the_list_refuses_a_route_that_it_does_not_understand(self, viewer, route):
        assert viewer.get(LIST, {"route": route.format(uuid4())}).status_code == 400


class TestBounds:
    def test_a_long_chain_is_cut_and_still_names_the_failed_job_at_its_far_end(self, viewer):
        failed = make_job("failed", task="first")
        chain = make_chain(failed, 400)
        page = viewer.get(url_of(chain[300]))
        assert len(boxes(page, "job")) <= MAX_BOXES
        assert "first has failed, and holds up 400 jobs." in words(page, "stalled")
        assert "are left out" in words(page)
        assert {box.mark for box in boxes(page)} == {"stalled"}
        earlier, later = boxes(page, "gap")
        assert (earlier.job_id, later.job_id) == (chain[279].id, chain[321].id)
        assert url_of(chain[321]) in page.text

    def test_many_long_chains_get_a_bounded_number_of_groups(self, viewer):
        *_, join = make_chains(20, *"abcdefghijkl")
        page = viewer.get(url_of(join))
        assert [box.kind for box in boxes(page)] == ["gap", *["group"] * MAX_GROUPS, "job"]

    def test_the_queries_do_not_grow_with_the_workflow(self, viewer):
        small, large = (make_chains(count, "a", "b")[-1] for count in (20, 200))
        assert count_queries(viewer, url_of(small)) == count_queries(viewer, url_of(large)) < 25

    def test_a_fan_out_is_read_along_indexes_and_its_jobs_only_in_part(self, viewer, monkeypatch):
        monkeypatch.setattr(counts, "SAMPLED_JOBS", 100)
        root = make_job("completed")
        link((root, job) for job in make_jobs(2000))
        analyse()
        assert rows_read(lambda: viewer.get(url_of(root))) < 4 * 2000


@pytest.mark.parametrize("seed", range(6))
def test_in_any_workflow_each_count_is_what_its_link_lists(viewer, seed):
    chance = random.Random(seed)
    layers = [make_jobs(1, "completed")]
    for number in range(5):
        state = chance.choice(["waiting", "waiting", "completed", "failed"])
        size = chance.choice([1, 3, 15, 30])
        layer = make_jobs(size, state, task=f"task{number}", blocked=state == "waiting")
        earlier = layers[-1] + chance.choice(layers)
        pairs = {
            (upstream.id, job.id): (upstream, job)
            for job in layer
            for upstream in chance.sample(earlier, min(len(earlier), chance.choice([1, 2, 20])))
        }
        link(pairs.values())
        layers.append(layer)
    page = viewer.get(url_of(chance.choice(chance.choice(layers))))
    assert sum(box.is_current for box in boxes(page)) == 1
    assert len(boxes(page)) > 1
    for row in (row for box in boxes(page) for row in box.rows):
        assert viewer.get(f"{LIST}?{row.query}").context_data["count"] == row.count


@pytest.mark.parametrize("seed", range(20))
def test_boxes_never_overlap_and_arrows_run_to_the_right(seed):
    chance = random.Random(seed)
    sizes = {n: Size(chance.choice([76, 196]), chance.randrange(30, 200)) for n in range(25)}
    pairs = chance.sample(list(combinations(sizes, 2)), 35)
    layout = Layout(sizes, pairs)
    spans = {
        key: [
            (start, start + length) for start, length in zip(layout.corner(key), size, strict=True)
        ]
        for key, size in sizes.items()
    }
    for a, b in combinations(spans.values(), 2):
        assert any(p[1] <= q[0] or q[1] <= p[0] for p, q in zip(a, b, strict=True))
    for x, y in spans.values():
        assert 0 <= x[0] < x[1] <= layout.size.width
        assert 0 <= y[0] < y[1] <= layout.size.height
    assert all(spans[source][0][1] < spans[target][0][0] for source, target in pairs)


def test_groups_that_wait_for_each_other_are_laid_out_all_the_same():
    pairs = [(a, b) for a, b in product("abc", repeat=2) if a != b]
    layout = Layout(dict.fromkeys("abc", Size(100, 50)), pairs)
    assert len({layout.corner(key) for key in "abc"}) == 3
