"""The ways in which an attempt can end, and what each of them does to the job.

These functions only decide. `jobs.store.finishing` writes what they return.

Each also decides whether the job is a *suspect*, whose next attempt gets a process to itself. A job
becomes one in three ways:

- A process that it shared has died. Any of the jobs there may have been the cause.
- A process that it shared had to be killed, because the job ignored its timeout.
- It has been abandoned so often that its next run is its last. No other job's crash may spoil that.

A suspect that returns or raises has shown that it does not crash its process, and is no longer one.
The exception is a job that has ever been abandoned, since it may still be on its last run.
"""

import logging
import random
from collections.abc import Callable
from typing import Literal

from jobs.attempt.errors import describe_error
from jobs.attempt.policy import AttemptPolicy
from jobs.conf.options import Options
from jobs.conf.values import LONGEST_PERIOD, period
from jobs.definition.middleware import middleware_classes
from jobs.definition.options import NO_OPTIONS, TaskOptions
from jobs.exceptions import (
    Abandoned,
    Cancelled,
    Interrupted,
    PermanentError,
    Snooze,
    TimedOut,
    UnknownTask,
)
from jobs.store.hooks import HOOK_TASK, REPORT_HOOK
from jobs.store.payload import decode
from jobs.store.rows import JobRow, Outcome
from jobs.store.states import StepKind

logger = logging.getLogger("jobs")

# Why a worker stops a running job. "lost" means that the job has been rescued from this worker.
StopReason = Literal["timeout", "cancel", "shutdown", "lost"]

POSTPONE_FOR = 5.0
BAD_BACKOFF = (
    "The backoff function of %s did not return a timedelta from zero to 1,000 years, "
    "so the default wait is used."
)


def completed(job: JobRow, result: str) -> Outcome:
    return {"id": job.id, "claim": job.claim, "state": "completed", "result": result}


def raised(
    job: JobRow, error: BaseException, task_options: TaskOptions, options: Options
) -> Outcome:
    """The task or a middleware raised this error by itself."""
    if isinstance(error, Snooze):
        return _snoozed(job, error)
    outcome = failed_for_good(job, error)
    if isinstance(error, PermanentError) or not _is_worth_a_retry(job, error, task_options):
        return outcome

    def backoff(failures: int) -> float:
        if task_options.backoff:
            try:
                wait = task_options.backoff(failures, error)
            except BaseException as fault:
                line = "The backoff function of %s raised %s, so the default wait is used."
                logger.error(line, job.task, type(fault).__name__)
            else:
                try:
                    return period(wait, allow_zero=True)
                except Exception:
                    logger.error(BAD_BACKOFF, job.task)
        return default_backoff(failures)

    return _retry_if_allowed(job, outcome, AttemptPolicy.of(task_options, options), backoff)


def task_unknown(
    job: JobRow, error: BaseException, failed_attempts: int, options: Options
) -> Outcome:
    """This worker's code lacks the task, as an old worker's does during a deploy.

    The task has not run, so the job's `failures` stay as they are, and it loses none of its own
    attempts. `failed_attempts` includes the earlier attempts of this kind, and limits them.
    """
    outcome = failed_for_good(job, error)
    outcome["task_unknown"] = True
    policy = AttemptPolicy.of(NO_OPTIONS, options)
    return _retry_if_allowed(
        job._replace(failures=failed_attempts), outcome, policy, default_backoff
    )


def failed_for_good(job: JobRow, error: BaseException) -> Outcome:
    return _outcome(job, "failed", "failed", error)


def stopped(
    job: JobRow, reason: StopReason, policy: AttemptPolicy, thrown: BaseException | None
) -> Outcome:
    """The worker stopped the job by force.

    `thrown` is the exception that came out of the task, or None if its process had to be killed.
    """
    if reason == "timeout":
        error = TimedOut(f"The job was stopped after its timeout of {policy.timeout:g} s.")
        outcome = _outcome(job, "timed_out", "failed", _with_traceback_of(thrown, error))
        # A suspect stays one, because stopping it in a shared process might take another kill.
        outcome["suspect"] = job.suspect
        return _retry_if_allowed(job, outcome, policy, default_backoff)
    if reason == "cancel":
        cancelled = Cancelled("The job was cancelled while it was running.")
        return _outcome(job, "cancelled", "cancelled", _with_traceback_of(thrown, cancelled))
    # This is a shutdown. It also serves for a lost job, whose outcome is never written.
    return interrupted(job, "The job was cut off by the shutdown of its worker.", thrown)


def killed(job: JobRow, reason: StopReason, policy: AttemptPolicy, *, is_shared: bool) -> Outcome:
    """The job was being stopped by force, and its process ended before the task did."""
    outcome = stopped(job, reason, policy, None)
    outcome["suspect"] |= reason == "timeout" and is_shared
    return _unobserved(job, outcome)


def shared_process_died(job: JobRow, how: str) -> Outcome:
    """No one knows which of its jobs was the cause, so none is charged, and each reruns alone."""
    return interrupted(job, f"The process that it shared died ({how}).") | {"suspect": True}


def interrupted(job: JobRow, why: str, thrown: BaseException | None = None) -> Outcome:
    """The attempt was ended through no known fault of the job's, so it counts toward nothing."""
    error = _with_traceback_of(thrown, Interrupted(why))
    outcome = _outcome(job, "interrupted", "available", error)
    outcome["suspect"] = job.suspect
    return outcome


def abandoned(job: JobRow, why: str, options: Options) -> Outcome:
    """The job's own process died, or its worker did. It may be the cause, so reruns are limited."""
    abandons, limit = job.abandons + 1, options.max_auto_retries
    if abandons > limit:
        error = Abandoned(f"{why} It has reached the abandoned-retry limit of {limit}.")
        return _unobserved(job, _outcome(job, "abandoned", "failed", error))
    outcome = _outcome(job, "abandoned", "available", Abandoned(why))
    outcome["suspect"] = job.suspect or abandons == limit
    return outcome


def suspended(job: JobRow, kind: StepKind, name: str, due_at: float | None) -> Outcome:
    """The job gives up its slot until a wait is over. That counts as no attempt."""
    outcome = _outcome(job, "suspended", "scheduled" if kind == StepKind.SLEEP else "waiting")
    outcome["step_kind"], outcome["step_name"] = kind.value, name
    if due_at is not None:
        outcome["due_at"] = due_at
    return outcome


def handed_back(job: JobRow) -> Outcome:
    """The job has stopped between two steps, and any worker can go on with it."""
    return _outcome(job, "handed_back", "available")


def not_started(id: str, claim: int, suspect: bool) -> Outcome:
    """The job was claimed but never began, so it goes back as it was."""
    return {
        "id": id,
        "claim": claim,
        "state": "available",
        "ending": "not_started",
        "suspect": suspect,
    }


def postponed(job: JobRow) -> Outcome:
    """No process could be started for the job, and trying again at once would fare no better."""
    outcome = not_started(job.id, job.claim, job.suspect)
    return outcome | {"state": "scheduled", "delay": POSTPONE_FOR}


def default_backoff(failures: int) -> float:
    """The random tenth keeps jobs that failed together from all being retried together."""
    return min(failures**4 * random.uniform(0.9, 1.1), LONGEST_PERIOD)


def has_own_report(outcome: Outcome) -> bool:
    """Whether a project's error tracker hears of this final failure without the line in the log."""
    return outcome["state"] == "failed" and outcome.get("needs_report", True)


def _unobserved(job: JobRow, outcome: Outcome) -> Outcome:
    """No runner saw the attempt end. If that makes the job fail, another job is to report it."""
    if outcome["state"] == "failed":
        # Otherwise the reports would never end on a worker whose every job crashes.
        is_report = job.task == HOOK_TASK and decode(job.arguments)[0][-1] == REPORT_HOOK
        has_tracker = any(hasattr(cls, "_report_failure") for cls in middleware_classes().values())
        outcome["needs_report"] = has_tracker and not is_report
    return outcome


def _snoozed(job: JobRow, snooze: Snooze) -> Outcome:
    outcome = _delayed(_outcome(job, "snoozed", "scheduled"), snooze._seconds)
    if snooze._whole_key and job.limit_key:
        outcome["holds_key"] = True
    elif snooze._whole_key:
        logger.warning("%s has no limit, so Snooze(whole_key=True) delays only this job.", job.task)
    return outcome


def _is_worth_a_retry(job: JobRow, error: BaseException, task_options: TaskOptions) -> bool:
    # The job of a failure hook raises UnknownTask if this worker's code lacks the hook.
    if task_options.retry_on is None or isinstance(error, UnknownTask):
        return True
    try:
        return bool(task_options.retry_on(error))
    except BaseException as fault:
        line = "The retry_on function of %s raised %s, so the job is retried."
        logger.error(line, job.task, type(fault).__name__)
        return True


def _retry_if_allowed(
    job: JobRow, failed: Outcome, policy: AttemptPolicy, backoff: Callable[[int], float]
) -> Outcome:
    """Turn the outcome of a failed attempt into a retry, unless that attempt was the last."""
    failures = job.failures + 1
    if failures >= policy.max_attempts:
        return failed
    return _delayed(failed | {"state": "retryable"}, backoff(failures))


def _delayed(outcome: Outcome, seconds: float) -> Outcome:
    outcome["delay"] = seconds
    if not seconds:
        outcome["state"] = "available"
    return outcome


def _with_traceback_of(thrown: BaseException | None, error: Exception) -> Exception:
    """The traceback of the exception that stopped a task shows where that task was stuck."""
    return error.with_traceback(None if thrown is None else thrown.__traceback__)


def _outcome(job: JobRow, ending: str, state: str, error: BaseException | None = None) -> Outcome:
    outcome: Outcome = {"id": job.id, "claim": job.claim, "state": state, "ending": ending}
    outcome["suspect"] = job.suspect and job.abandons > 0  # See the module's docstring.
    if error is not None:
        description = describe_error(error)
        outcome["error_type"] = description.type
        outcome["error_message"] = description.message
        outcome["error_place"] = description.place
        outcome["traceback"] = description.traceback
    return outcome
