"""The soak's workers and limits, and the order of its faults."""

import random

STALE = 4
MAX_AUTO_RETRIES = 2
OPTIONS = {
    "HEARTBEAT_INTERVAL": 1,
    "HEARTBEAT_STALE_AFTER": STALE,
    "MAX_AUTO_RETRIES": MAX_AUTO_RETRIES,
    "DRAIN_TIMEOUT": 1,
}
MAX_RUNNING = 2  # for each key of one shared limit
STARTS_A_SECOND = 4  # for each key of the other
STEADY_SCHEDULES = ["steady 1", "steady 2", "steady 3"]
PERIOD = 1  # of those
ACCOUNTS = 200  # between which the jobs with steps move money
WORKERS = [
    ["--concurrency=2"],
    ["--concurrency=12", "--processes=1"],
    ["--concurrency=8", "--processes=2"],
]
FAULTS = [
    "kill",
    "terminate",
    "crash_runner",
    "freeze",
    "cut",
    "swallow",
    "lose_reply",
    "delay",
    "delay_step",
    "crash_database",
]


def plan(seed, count, kinds):
    """Each fault's kind, worker and own seed. Dealt like cards, so a short run has every kind."""
    dice, deck, places = random.Random(seed), [], []
    for _ in range(count):
        deck = deck or dice.sample(kinds, len(kinds))
        places = places or dice.sample(range(len(WORKERS)), len(WORKERS))
        yield deck.pop(), places.pop(), dice.random()
