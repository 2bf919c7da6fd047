"""A migration's steps: the commits after which other processes see a changed database."""

import itertools
import re

from django.core.management import call_command
from django.db import connection
from psycopg.pq import TransactionStatus

from shop.ledger import note, wait_at

# One statement only: a SET may be followed by an ALTER TABLE in the same string.
CHANGES_NOTHING = re.compile(r'(?i)\s*(SELECT|SET|INSERT INTO "django_migrations")[^;]*;?\s*')


def migrate():
    call_command("migrate", interactive=False, verbosity=0)


def is_between_transactions():
    return connection.connection.info.transaction_status == TransactionStatus.IDLE


class AfterEachStep:
    """A wrapper for `execute_wrapper` that calls `action` between a step and the next statement."""

    def __init__(self, action):
        self._action = action
        self._has_written = False

    def __call__(self, execute, sql, params, many, context):
        if self._has_written and is_between_transactions():
            self._has_written = False
            self._action()
        self._has_written |= not CHANGES_NOTHING.fullmatch(sql)
        return execute(sql, params, many, context)


def migrate_step_by_step():
    """After each step, note it and wait until the test opens the gate of that step's number."""
    numbers = itertools.count(1)

    def pause():
        note("step")
        wait_at(f"step-{next(numbers)}")

    with connection.execute_wrapper(AfterEachStep(pause)):
        migrate()
