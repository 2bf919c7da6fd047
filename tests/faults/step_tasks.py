"""Tasks that add to one account in a transaction, which is not safe to repeat."""

from django.db import OperationalError

from jobs import current_job, task
from tests.faults.looking import sql
from tests.project.tasks import at_once, note, pass_gate

SCHEMA = """
    CREATE TABLE faults_account AS SELECT 0 AS balance;
    CREATE TABLE faults_deposit (name text, attempt int);
"""
LOCK_ACCOUNT = "UPDATE faults_account"


def deposit(name, gate=None):
    """The first attempt waits at the gate, with the account's row locked."""
    attempt = current_job().attempt
    sql(f"{LOCK_ACCOUNT} SET balance = balance + 1")
    sql("INSERT INTO faults_deposit VALUES (%s, %s)", [name, attempt])
    note("deposit", name=name)
    if gate and attempt == 1:
        pass_gate(gate)
    return attempt


@task(backoff=at_once)
def in_a_step(gate=None):
    return current_job().step("only", lambda: deposit("only", gate), atomic=True)


@task(backoff=at_once)
async def in_an_async_step(gate=None):
    return await current_job().astep("only", lambda: deposit("only", gate), atomic=True)


@task(atomic=True, max_attempts=1)
def in_an_atomic_task(gate=None):
    return deposit("only", gate)


@task(max_attempts=1)
def in_a_step_that_is_called_again():
    try:
        return in_a_step.func()
    except OperationalError:
        note("caught")
        return in_a_step.func()


@task
def in_three_steps():
    """Each attempt waits at a gate of its own before each step."""
    job, values = current_job(), []
    for name in "abc":
        pass_gate(f"{name}{job.attempt}")
        values.append(job.step(name, lambda name=name: deposit(name), atomic=True))
    return values
