"""What the sweepers share.

A sweeper is a recurring task that deletes old data. Each of its jobs deletes one batch, and
enqueues another job if there may be more.
"""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

BATCH_SIZE = 500
PRIORITY = -50  # Lower than any job that a person is waiting for.


def delete_batch(queryset: QuerySet[Any]) -> list[Any]:
    """Delete up to BATCH_SIZE of the queryset's rows, and return them.

    A row that another transaction has locked is skipped, and left for the next sweep.
    """
    with transaction.atomic():
        lockable = queryset.select_for_update(skip_locked=True, of=["self"]).order_by()
        locked_ids = list(lockable.values_list("pk", flat=True)[:BATCH_SIZE])
        # The statement above cannot see what was committed to other tables while it ran, such as a
        # new membership of an idle user. So we test the condition again, now that the rows are
        # locked.
        rows = list(queryset.filter(pk__in=locked_ids))
        queryset.model.objects.filter(pk__in=[row.pk for row in rows]).delete()
    return rows
