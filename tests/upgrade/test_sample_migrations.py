"""The checks of test_rolling_deploy.py pass a good migration, and find each kind of bad one.

The samples are in apps/shop/samples. They follow the first release's migrations and run on its
code, so that no later migration changes what they show.
"""

import pytest

from tests.upgrade import large_queue
from tests.upgrade.deployment import Deployment
from tests.upgrade.releases import RELEASES, check_out
from tests.upgrade.rolling import Traffic


@pytest.fixture(scope="module")
def empty(releases_folder, cluster, tmp_path_factory):
    first = check_out(next(iter(RELEASES)), releases_folder)
    return Deployment.migrated(first, tmp_path_factory.mktemp("empty"), cluster)


@pytest.fixture
def site(empty, cluster, tmp_path):
    with empty.copy(empty.version, tmp_path, cluster) as deployment:
        yield deployment
    cluster.drop_database(deployment.database_name)


def assert_found(faults, expected):
    """Each expected phrase is in some fault, and where none is expected there is no fault."""
    assert bool(faults) == bool(expected), faults
    for phrase in expected:
        assert any(phrase in fault for fault in faults), faults


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("good", []),
        ("plain index", ["stops enqueues: CREATE INDEX"]),
        ("plain index outside a transaction", ["stops enqueues: CREATE INDEX"]),
        ("validated constraint", ["stops enqueues: ALTER TABLE"]),
        ("rewritten table", ["stops enqueues: ALTER TABLE"]),
        ("scan after a new column", ["stops enqueues: SELECT"]),
        ("vacuum full", ["rewrites a table"]),
        ("backfill in one transaction", ["locks 20,000 jobs"]),
    ],
)
def test_a_migration_that_holds_up_enqueues_is_found(site, sample, expected):
    large_queue.fill(site, large_queue.FEW)
    assert_found(site.call("migrating.locks.faults", SAMPLE_MIGRATION=sample), expected)


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("good", []),
        ("index that cannot be repeated", ["already exists"]),
        ("index that stays invalid", ["INVALID"]),
    ],
)
def test_a_migration_that_cannot_be_run_again_is_found(site, sample, expected):
    assert_found(site.call("migrating.interruptions.faults", SAMPLE_MIGRATION=sample), expected)


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("good", []),
        ("column without db_default", ["jobs_job.weight is new", "violates not-null constraint"]),
        ("default that comes a step late", ["jobs_job.weight is new"]),
        ("renamed column", ["jobs_attempt.traceback is gone", "a statement failed"]),
        ("foreign key", ["foreign-key constraint to jobs"]),
        ("constraint that the release breaks", ["violates check constraint"]),
    ],
)
def test_a_migration_that_breaks_the_running_release_is_found(site, cluster, sample, expected):
    assert_found(Traffic(site, cluster).migrate(site, SAMPLE_MIGRATION=sample), expected)
