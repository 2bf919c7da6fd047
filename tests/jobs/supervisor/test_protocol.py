"""The messages between the supervisor and a runner."""

from itertools import pairwise
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.worker import protocol
from tests.jobs.supervisor.rows import job_row

MESSAGES = [
    protocol.Setup(4, True, {"timeout": None}, 1, None, {"default": {"NAME": "shop"}}, False),
    protocol.RunJobs([tuple(job_row(arguments='[["é"],{}]'))]),
    protocol.StopJob("job", 2**62, "timeout", throw=True, cancelled=False),
    protocol.CloseIdleConnections(for_good=False),
    protocol.Ready(),
    protocol.Retire("shop.tasks.add", "left a mess"),
    protocol.TaskPolicy("shop.tasks.add", float("inf"), 25),
    protocol.Progress("job", 2**62, "{}"),
    protocol.LogLine("job", 2**62, b"[]"),
    protocol.CountsRestarted("job", 2**62),
    protocol.JobsEnded([{"id": "job", "claim": 2**62, "state": "completed"}]),
]
STREAM = b"".join(map(protocol.encode, MESSAGES))


def test_the_samples_cover_every_message():
    assert {type(message) for message in MESSAGES} == set(get_args(protocol.Message))


@given(st.lists(st.integers(0, len(STREAM))))
def test_messages_arrive_whole_and_typed_however_the_stream_is_cut(cuts):
    decoder, received = protocol.Decoder(), []
    edges = [0, *sorted(cuts), len(STREAM)]
    for start, end in pairwise(edges):
        received += decoder.feed(STREAM[start:end])
    assert [(type(each), each) for each in received] == [(type(each), each) for each in MESSAGES]


@given(st.integers(0, len(STREAM) - 1), st.integers(1, 255))
def test_any_damaged_byte_is_noticed(position, change):
    damaged = bytearray(STREAM)
    damaged[position] ^= change
    with pytest.raises(protocol.BadMessage):
        protocol.Decoder().feed(damaged)


@pytest.mark.parametrize(
    "message",
    [
        protocol.CloseIdleConnections(for_good=False),
        protocol.TaskPolicy("shop.tasks.add", "soon", 25),
        protocol.Progress("job", 1, b"{}"),
        protocol.JobsEnded([None]),
        protocol.JobsEnded([{"id": "job", "claim": 1}]),
        protocol.JobsEnded([{"id": "job", "claim": 1, "state": "completed", "result": b"1"}]),
    ],
)
def test_a_whole_message_with_the_wrong_contents_is_refused(message):
    with pytest.raises(protocol.BadMessage):
        protocol.check_from_runner(message)
