"""What is measured, in the order of a full run."""

from benchmarks.scenarios import (
    backlog,
    churn,
    drain,
    enqueue,
    flow,
    footprint,
    latency,
    middleware,
    slots,
    steps,
    tenants,
    waits,
)

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        drain.DRAIN,
        drain.ONE_SLOT_DRAIN,
        latency.LATENCY,
        enqueue.BULK,
        enqueue.SINGLE,
        middleware.MIDDLEWARE,
        slots.SLEEP,
        slots.CPU,
        backlog.BACKLOG,
        latency.TIMERS,
        latency.JOIN,
        footprint.IDLE,
        enqueue.CONTENTION,
        slots.WORKERS,
        slots.LIMITS,
        flow.CROWDED_KEY,
        flow.FAN_IN,
        tenants.SHARES,
        tenants.LATECOMERS,
        tenants.FAIR_DRAIN,
        tenants.PAUSED_CROWD,
        tenants.SCHEDULES,
        footprint.IDLE_BESIDE,
        steps.STEPS,
        steps.LONG_JOB,
        steps.RESUME,
        waits.WAITING,
        waits.EVENT,
        footprint.SIZING,
        churn.CHURN,
    )
}
