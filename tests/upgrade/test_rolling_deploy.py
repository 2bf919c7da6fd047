"""A rolling deploy from a release to today's code.

These tests take in every migration that the release lacks. test_sample_migrations.py shows that
their checks find a migration that breaks a rule.
"""

import itertools
from collections import Counter

import pytest

from tests.upgrade import large_queue
from tests.upgrade.deployment import Deployment
from tests.upgrade.releases import TODAY
from tests.upgrade.rolling import Traffic, start_worker

# The limits of the tasks in `shop.traffic`.
MAX_RUNNING = 3
STARTS_A_DAY = 5
STARTS_A_SECOND = 4


@pytest.fixture(scope="module")
def empty(release, cluster, tmp_path_factory):
    return Deployment.migrated(release, tmp_path_factory.mktemp("empty"), cluster)


@pytest.fixture
def old(empty, release, cluster, tmp_path):
    with empty.copy(release, tmp_path / "old", cluster) as deployment:
        yield deployment
    cluster.drop_database(deployment.database_name)


@pytest.fixture
def new(old, tmp_path):
    with old.beside(TODAY, tmp_path / "new") as deployment:
        yield deployment


@pytest.fixture(params=["old first", "new first"])
def pair(request, old, new):
    """Both deployments on the migrated database, in each order."""
    new.manage("migrate")
    return (old, new) if request.param == "old first" else (new, old)


def enqueue_from_both(pair, name, count):
    return sorted(id for each in pair for id in each.call("traffic.enqueue", name, count))


def jobs_in(entries):
    return sorted(entry["job"] for entry in entries)


def roots(entries):
    return Counter(entry["root"] for entry in entries)


def test_the_release_works_during_the_migrations_and_then_beside_todays_code(old, new, cluster):
    traffic = Traffic(old, cluster)
    assert traffic.migrate(new) == []

    # Both producers enqueue, and both workers serve them.
    start_worker(new)
    producer = new.start_call("traffic.produce")
    new.wait_until(lambda: str(TODAY.root) in roots(new.ledger("done")) or traffic.errors())
    traffic.wait_for_a_round(new)

    # The old worker leaves, so today's leads, and serves the old producer too.
    assert traffic.worker.stop() == 0
    traffic.wait_for_a_round(old)
    assert traffic.errors() == []
    old.open_gate("stop")
    assert (traffic.producer.wait(), producer.wait()) == (0, 0)

    enqueued = {id for entry in old.ledger("enqueued") for id in entry["ids"]}
    assert jobs_in(old.ledger("done")) == sorted(enqueued)
    both = {str(old.version.root), str(TODAY.root)}
    assert roots(old.ledger("enqueued")).keys() == roots(old.ledger("done")).keys() == both


def test_old_and_new_workers_share_one_limit_and_one_rate(old, new):
    old_root, new_root = str(old.version.root), str(TODAY.root)
    start_worker(old)
    old.call("traffic.enqueue", "rationed", 3)
    old.wait_until(lambda: len(old.ledger("rationed")) == 3)
    new.manage("migrate")

    # Jobs that today's code enqueued fill the old worker's two slots, and wait at their gate.
    limited = new.call("traffic.enqueue", "limited", MAX_RUNNING)
    old.wait_until(lambda: len(old.ledger("enter")) == 2)
    limited += old.call("traffic.enqueue", "limited", 100)
    limited += new.call("traffic.enqueue", "limited", 100)
    new.call("traffic.enqueue", "rationed", 4)

    # Today's worker takes the limit's last place. Its other slot must pass over the rest of those
    # jobs, and over the rationed ones that exceed the rate, to reach the newest job.
    start_worker(new)
    new.wait_until(lambda: len(new.ledger("enter")) >= MAX_RUNNING)
    new.wait_until(lambda: len(new.ledger("rationed")) >= STARTS_A_DAY or has_passed_limit(new))
    new.call("traffic.enqueue", "plain", 1)
    new.wait_until(lambda: new.ledger("done") or has_passed_limit(new))
    assert roots(new.ledger("enter")) == {old_root: 2, new_root: 1}

    new.open_gate("limit")
    new.wait_until(lambda: len(new.ledger("leave")) >= len(limited))
    assert most_at_once(new) == MAX_RUNNING
    assert jobs_in(new.ledger("leave")) == sorted(limited)
    assert roots(new.ledger("rationed")) == {old_root: 3, new_root: STARTS_A_DAY - 3}


def test_a_rate_holds_from_second_to_second_whichever_worker_leads(pair):
    first, second = pair
    paced = enqueue_from_both(pair, "paced", 2 * STARTS_A_SECOND)
    # Each worker keeps two jobs at their gate, so that both are at work when it opens.
    for started, deployment in enumerate(pair, 1):
        start_worker(deployment)
        deployment.wait_until(lambda n=started: len(first.ledger("paced")) == 2 * n)
    first.open_gate("pace")
    second.wait_until(lambda: len(first.ledger("paced")) >= len(paced))

    assert jobs_in(first.ledger("paced")) == paced
    claims = sorted(entry["claimed"] for entry in first.ledger("paced"))
    assert min(b - a for a, b in zip(claims, claims[STARTS_A_SECOND:], strict=False)) >= 1


def test_each_worker_runs_the_jobs_that_the_other_left_waiting_for_their_limits(pair):
    first, second = pair
    rationed = enqueue_from_both(pair, "rationed", STARTS_A_DAY)
    alone = enqueue_from_both(pair, "alone", 3)
    worker = start_worker(first)
    left = {"running": 1, "waiting": STARTS_A_DAY + len(alone) - 1}
    first.wait_until(lambda: Counter(first.states().values()) == left)

    # The worker dies, and a day passes. So no job's end makes room for those that wait.
    worker.kill()
    first.query("UPDATE jobs_worker SET expires_at = now() - interval '1 minute'")
    first.query("UPDATE jobs_start SET expires_at = now()")
    start_worker(second)
    second.wait_until(lambda: len(second.ledger("rationed")) >= len(rationed))
    second.open_gate("alone")
    second.wait_until(lambda: not second.states())
    assert jobs_in(second.ledger("rationed")) == rationed
    assert jobs_in(second.ledger("alone")) == alone


def most_at_once(deployment):
    changes = ({"enter": 1, "leave": -1}.get(e["event"], 0) for e in deployment.whole_ledger())
    return max(itertools.accumulate(changes))


def has_passed_limit(deployment):
    return most_at_once(deployment) > MAX_RUNNING


def test_todays_cleaner_removes_the_steps_and_events_that_the_releases_cleaner_left(old, new):
    def owners(table):
        return {id for (id,) in new.query(f"SELECT job_id::text FROM {table}")}

    def states():
        return [new.states().get(id) for id in (done, waiting, asleep)]

    new.manage("migrate")
    done, waiting, asleep = new.call("stepping.enqueue_three")
    worker = new.worker()
    new.wait_until(lambda: states() == ["completed", "waiting", "scheduled"])
    assert worker.stop() == 0
    new.manage("jobs", "cancel", waiting)
    steps = new.query("SELECT * FROM jobs_step WHERE job_id = %s ORDER BY id", [asleep])

    worker = start_worker(old)
    old.wait_until(lambda: states() == [None, None, "scheduled"])
    assert worker.stop() == 0
    assert owners("jobs_step WHERE kind = 'step'") == {done, waiting, asleep}
    assert owners("jobs_step WHERE kind = 'sent'") == {done, waiting, asleep}
    assert owners("jobs_reminder") == {waiting}  # It is for the timeout.

    start_worker(new)
    new.wait_until(lambda: owners("jobs_step") == {asleep})
    assert new.query("SELECT * FROM jobs_step ORDER BY id") == steps
    assert not owners("jobs_reminder")


def test_no_migration_holds_up_enqueues_at_a_million_jobs(old, new):
    large_queue.fill(old, 1_000_000)
    assert new.call("migrating.locks.faults") == []


def test_an_interrupted_migration_can_be_run_again(old, new):
    large_queue.fill(old, large_queue.FEW)
    assert new.call("migrating.interruptions.faults") == []
