"""A task for each kind of job in the model. None of them is ever called."""

from datetime import timedelta

from jobs import Limit, task
from tests.faults.model.limits import Numbers

PLANS = {}  # The numbers that each key of the shared limit gives to its next job.

SHARED = Limit(
    "model",
    max_running=lambda key: PLANS[key].max_running,
    rate=lambda key: PLANS[key].rate and f"{PLANS[key].rate}/h",
    key=lambda key, tenant, edit: key,
)


def its_key(key, tenant, edit):
    return key


def its_tenant(key, tenant, edit):
    return tenant


@task(fair_key=its_tenant)
def plain(key, tenant, edit):
    pass


@task(fair_key=its_tenant, unique=its_key)
def unique(key, tenant, edit):
    pass


@task(fair_key=its_tenant, unique=its_key, debounce=timedelta(hours=1), max_running=1)
def debounced(key, tenant, edit):
    pass


@task(fair_key=its_tenant, max_running=2, limit_key=its_key)
def running_limit(key, tenant, edit):
    pass


@task(fair_key=its_tenant, rate_limit="2/h", limit_key=its_key)
def rate_limit(key, tenant, edit):
    pass


@task(fair_key=its_tenant, limit=SHARED)
def charge(key, tenant, edit):
    pass


@task(fair_key=its_tenant, limit=SHARED)
def refund(key, tenant, edit):
    pass


TASKS = {
    each.name: each
    for each in (plain, unique, debounced, running_limit, rate_limit, charge, refund)
}


def limit_of(kind, key):
    """The model's name for a new job's limit key, and the numbers that the job brings."""
    return {
        "debounced": ("debounced", Numbers(1, None)),
        "running_limit": (f"running {key}", Numbers(2, None)),
        "rate_limit": (f"rate {key}", Numbers(None, 2)),
        "charge": (f"shared {key}", PLANS[key]),
        "refund": (f"shared {key}", PLANS[key]),
    }.get(kind, (None, None))
