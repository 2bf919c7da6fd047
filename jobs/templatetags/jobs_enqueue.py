"""The filter by which a page asks whether a task is in `ADMIN_TASKS`.

Django imports every tag library, even in a project that has no admin. So this module must not
import `jobs.admin` until the filter needs it.
"""

from django import template

register = template.Library()


@register.filter
def is_admin_task(path: str) -> bool:
    from jobs.admin.enqueue.admin_tasks import find_admin_task

    return find_admin_task(path) is not None
