"""The soak's checks of transfers and waits, on evidence that is doctored to break each rule."""

from collections import Counter

import pytest

from tests.faults.soak.step_checks import (
    Child,
    Event,
    Transfer,
    Wait,
    check_balances,
    check_transfers,
    check_wait,
)
from tests.faults.test_soak_ledger import assert_finds

DUE = Transfer("job", "pay", source=1, target=2, amount=5)
A, B, REFUSED = Event("a", True), Event("b", True), Event("c", False)


@pytest.mark.parametrize(
    ("due", "times", "breach"),
    [([DUE], 1, ""), ([DUE], 0, "0 times, not 1"), ([DUE], 2, "2 times"), ([], 1, "not 0")],
)
def test_a_transfer_that_is_lost_doubled_or_unrecorded_is_found(due, times, breach):
    assert_finds(breach, check_transfers(due, Counter([DUE] * times)))


@pytest.mark.parametrize(
    ("balances", "breach"), [({1: -5, 2: 5, 3: 0}, ""), ({1: -5, 2: 0}, "Account 2 has")]
)
def test_half_a_transfer_is_found(balances, breach):
    assert_finds(breach, check_balances([DUE], balances))


@pytest.mark.parametrize(
    ("kind", "seconds", "passed_at", "breach"),
    [
        ("sleep", 2, [12], ""),
        ("sleep", 2, [11.9, 13], "ended early"),
        ("sleep", 2, [], "never ended"),
        ("event", 2, [12], ""),
        ("event", 2, [11.9], "ended early"),
        ("event", None, [99], "ended early"),
    ],
)
def test_a_sleep_or_a_timeout_that_ends_early_is_found(kind, seconds, passed_at, breach):
    wait = Wait(kind, seconds, [10, 11], passed_at, answers=[[] for _ in passed_at])
    assert_finds(breach, check_wait(wait, has_completed=True))


@pytest.mark.parametrize(
    ("answers", "events", "breach"),
    [
        ([["a"], ["a"]], [A, REFUSED], ""),
        ([[]], [REFUSED], ""),
        ([[]], [A], "returned True for ['a']"),
        ([["c"]], [REFUSED], "returned True for []"),
        ([["a"]], [A, B], "returned True for ['a', 'b']"),
        ([["a"], []], [A], "different answers"),
    ],
)
def test_an_answer_that_send_event_did_not_promise_is_found(answers, events, breach):
    wait = Wait("event", 1, [0], [1], answers, events)
    assert_finds(breach, check_wait(wait, has_completed=True))


@pytest.mark.parametrize(
    ("children", "status", "breach"),
    [
        ([Child(0, "a")], "SUCCESSFUL", ""),
        ([Child(0, "a"), Child(0, "b")], "SUCCESSFUL", "the children [0, 0]"),
        ([], "SUCCESSFUL", "the children []"),
        ([Child(0, "a")], "RUNNING", "not the results of its children"),
    ],
)
def test_a_child_that_is_doubled_lost_or_unfinished_is_found(children, status, breach):
    wait = Wait("children", [[1, 2, 5]], [0], [1], [[["a", status]]], children=children)
    assert_finds(breach, check_wait(wait, has_completed=True))
