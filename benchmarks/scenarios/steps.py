"""One job that takes many steps: how fast they are recorded, and how fast it resumes."""

from benchmarks.harness.contenders import JOBS, ONE_SLOT, STEP_PEERS, Contender
from benchmarks.harness.lab import Lab
from benchmarks.harness.process import MeasurementError
from benchmarks.harness.scenario import HEADLINE_ROUNDS, Case, Figures, Results, Scenario, Target
from benchmarks.harness.trial import Line

SOME, MOST = 3000, 10_000
STEP_RATE, SECONDS = "steps/s", "s"
FIRST, LAST, KEPT = "steps/s in the first tenth", "in the last", "times the first"
KINDS = {"plain": "steps", "async": "async_steps"}


def run_job(
    lab: Lab, contender: Contender, task: str, count: int, other_lines: int = 0
) -> tuple[list[Line], float]:
    """Returns the journal, and when the database showed the job finished."""
    with lab.trial(contender) as trial:
        trial.run("enqueue_each", task, [count])
        trial.start_worker(ONE_SLOT)
        end = trial.finish(1, lines_each=count + other_lines)
        if (recorded := trial.value(contender.count_steps)) != count:
            raise MeasurementError(f"{count} steps left {recorded} records.")
        return trial.lines(), end


def step_rate(lab: Lab, contender: Contender, task: str) -> Figures:
    lines, end = run_job(lab, contender, task, lab.scaled(SOME))
    return {STEP_RATE: len(lines) / (end - lines[0].started)}


def slowdown(lab: Lab, contender: Contender, task: str) -> Figures:
    lines, _ = run_job(lab, contender, task, _up_to_the_limit(lab))
    tenth = len(lines) // 10
    first = tenth / (lines[tenth].started - lines[0].started)
    last = tenth / (lines[-1].started - lines[-1 - tenth].started)
    return {FIRST: first, LAST: last, KEPT: last / first}


def resumption(lab: Lab, contender: Contender) -> Figures:
    """From just before the job gives up its slot until it is past its last step again."""
    lines, _ = run_job(lab, contender, "steps_then_resume", _up_to_the_limit(lab), other_lines=2)
    return {SECONDS: lines[-1].started - lines[-2].started}


def _up_to_the_limit(lab: Lab) -> int:
    """No scale can make a job take more steps than `jobs` allows."""
    return min(MOST, lab.scaled(MOST))


def _to_best_peer(results: Results) -> float:
    return results.median(JOBS, STEP_RATE, "plain") / results.best(STEP_PEERS, STEP_RATE)


STEPS = Scenario(
    "steps",
    f"one job with {SOME:,} steps, as a plain function and as an async one",
    [
        *(
            Case(contender, kind, step_rate, (task,))
            for contender in (JOBS, *STEP_PEERS)
            for kind, task in KINDS.items()
        ),
        Case(JOBS, "atomic", step_rate, ("atomic_steps",)),
    ],
    [Target("plain steps, times the best peer's faster kind", _to_best_peer, at_least=1.5)],
    rounds=HEADLINE_ROUNDS,
)

LONG_JOB = Scenario(
    "long-job",
    f"whether a job with {MOST:,} steps slows down",
    [Case(contender, "", slowdown, ("steps",)) for contender in (JOBS, *STEP_PEERS)],
    [
        Target(
            "the last tenth's rate, times the first's", lambda r: r.median(JOBS, KEPT), at_least=0.8
        )
    ],
)

RESUME = Scenario(
    "resume",
    f"a job that gives up its slot after {MOST:,} steps, and resumes at once",
    [Case(JOBS, "", resumption)],
    [Target("seconds until it is past them", lambda r: r.median(JOBS, SECONDS), at_most=1)],
)
