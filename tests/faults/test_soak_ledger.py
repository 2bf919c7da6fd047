"""The soak's checks of limits, edits and ticks, on ledgers that are doctored to break each rule."""

import pytest

from tests.faults.soak import ledger
from tests.faults.soak.plan import STEADY_SCHEDULES


def runs(*entries):
    """Each entry has a job's id, when it began and ended, and its facts."""
    notes = []
    for number, (job, began, ended, facts) in enumerate(entries):
        common = {"run": number, "job": job, "attempt": 1}
        notes.append(common | {"event": "start", "at": began, "supervisor": 1, "facts": facts})
        notes.append(common | {"event": "end", "at": ended})
    return ledger.read_runs(notes)


@pytest.mark.parametrize(
    ("began", "key", "breaches"),
    [(2.1, 1, []), (1.9, 2, []), (1.9, 1, ["3 jobs of the key 1 ran at once."])],
)
def test_one_run_too_many_of_a_key_is_found(began, key, breaches):
    full = [("a", 0, 2, {"bank": 1}), ("b", 1, 3, {"bank": 1})]
    assert list(ledger.check_max_running(runs(*full, ("c", began, 4, {"bank": key})))) == breaches


@pytest.mark.parametrize(
    ("claimed", "key", "breaches"),
    [(1.6, 1, []), (1.4, 2, []), (1.4, 1, ["5 jobs of the key 1 started within a second."])],
)
def test_one_start_too_many_in_any_second_is_found(claimed, key, breaches):
    starts = [(0.5, 1), (0.5, 1), (0.9, 1), (1.2, 1), (claimed, key)]
    entries = [("job", 0, 0, {"post": key, "claimed": time}) for time, key in starts]
    assert list(ledger.check_rate(runs(*entries))) == breaches


@pytest.mark.parametrize(
    ("ran_with", "failed", "breach"),
    [
        ([3], (), ""),
        ([], ["a"], ""),
        ([1], (), "Edit 3 is lost"),
        ([], (), "Edit 3 is lost"),
        ([4], (), "Edit 4 was rolled back"),
    ],
)
def test_a_lost_edit_is_found_and_so_is_one_that_was_rolled_back(ran_with, failed, breach):
    ran = runs(*(("a", 0, 0, {"edit": number}) for number in ran_with))
    assert_finds(breach, ledger.check_edits(ran, {1: "a", 3: "a"}, failed))


@pytest.mark.parametrize(
    ("ticks", "failed", "breach"),
    [
        ([("a", "daily"), ("a", "daily")], {}, ""),
        ([], {"a": "daily"}, ""),
        ([], {}, "daily got 0 jobs"),
        ([("a", "daily"), ("b", "daily")], {}, "daily got 2 jobs"),
        ([("a", "daily")], {"b": "daily"}, "daily got 2 jobs"),
        ([("a", "daily"), ("b", "undone")], {}, "undone was rolled back"),
    ],
)
def test_a_daily_tick_that_is_lost_or_doubled_is_found(ticks, failed, breach):
    ran = runs(*((job, 0, 0, {"schedule": name}) for job, name in ticks))
    assert_finds(breach, ledger.check_ticks(ran, {"daily"}, failed))


@pytest.mark.parametrize(
    ("job", "enqueued", "breach"), [("b", 0.6, ""), ("a", 0, ""), ("b", 0.1, "two jobs")]
)
def test_a_second_job_within_one_tick_of_a_steady_schedule_is_found(job, enqueued, breach):
    ticks = [("a", 0), (job, enqueued)]
    ran = runs(*((id, 0, 0, {"schedule": STEADY_SCHEDULES[0], "enqueued": at}) for id, at in ticks))
    assert_finds(breach, ledger.check_ticks(ran, set(), {}))


def assert_finds(breach, found):
    text = " ".join(found)
    assert breach in text if breach else not text
