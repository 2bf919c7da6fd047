"""Four processes that each run one job at a time, which is how most projects start a worker."""

from benchmarks.harness.contenders import CELERY, DRAMATIQ, JOBS, Contender, Layout
from benchmarks.harness.lab import Lab, fill_numbered
from benchmarks.harness.process import MeasurementError
from benchmarks.harness.scenario import FEW_ROUNDS, RATE, Case, Figures, Scenario, Target
from benchmarks.harness.trial import Trial
from benchmarks.programs.loads import PROCESSES

NO_OP, ORM = "no-op", "ORM"
COUNTS = {JOBS: (6000, 1600), CELERY: (3000, 1600), DRAMATIQ: (12_000, 1600)}  # no-op, and ORM
MOST_SESSIONS = 20  # A worker that connects anew for each job opens far more.
# With fewer, three of Dramatiq's processes could prefetch all and wait for ever for the fourth.
FEWEST_JOBS = 500


def no_op(lab: Lab, contender: Contender, count: int, acks: bool = True) -> Figures:
    count = max(lab.scaled(count), FEWEST_JOBS)
    with lab.trial(contender, fill_numbered, "no_op", count) as trial:
        return _drain(trial, count, acks)


def update_rows(lab: Lab, contender: Contender, count: int, acks: bool = True) -> Figures:
    """Each job reads a row of its own and updates it."""
    count = max(lab.scaled(count), FEWEST_JOBS)
    with lab.trial(contender, _orders, count) as trial:
        figures = _drain(trial, count, acks)
        if (updated := trial.value("SELECT count(*) FROM shop_order WHERE reminders = 1")) != count:
            raise MeasurementError(f"{count} jobs left {updated} rows updated once.")
        sessions = trial.value(
            "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
        )
        if sessions > MOST_SESSIONS:
            raise MeasurementError(f"The worker connected {sessions} times.")
    return figures


def _orders(trial: Trial, count: int) -> None:
    trial.db.execute(
        """
        INSERT INTO shop_order (id, email, total, reminders, updated_at)
        SELECT id, id || '@example.com', 19.99, 0, now() FROM generate_series(1, %s) AS id
        """,
        [count],
    )
    fill_numbered(trial, "update_row", count)


def _drain(trial: Trial, count: int, acks: bool) -> Figures:
    """No job writes its line before all four processes have one, so the clock starts then."""
    if not acks:
        trial.options["ack_emulation"] = False
    if trial.contender is DRAMATIQ:  # Its processes share nothing but the broker.
        trial.start_worker(Layout(PROCESSES, 1))
    else:
        trial.start("work_in_processes", PROCESSES)
    return {RATE: trial.drain_rate(count)}


def _to_celery(label: str, at_least: float) -> Target:
    return Target(
        f"{label} jobs, times Celery",
        lambda r: r.median(JOBS, RATE, label) / r.median(CELERY, RATE, label),
        at_least=at_least,
    )


FOUR = Scenario(
    "four",
    "runworker --concurrency 4, beside four processes of Celery or Dramatiq",
    [
        *(Case(each, NO_OP, no_op, (count,)) for each, (count, _) in COUNTS.items()),
        *(Case(each, ORM, update_rows, (count,)) for each, (_, count) in COUNTS.items()),
        # A worker that crashes then loses all the jobs it has prefetched, so no target reads these.
        Case(CELERY, f"without acks, {NO_OP}", no_op, (5000, False), FEW_ROUNDS),
        Case(CELERY, f"without acks, {ORM}", update_rows, (1600, False), FEW_ROUNDS),
    ],
    [_to_celery(NO_OP, 3), _to_celery(ORM, 1.3)],
)
