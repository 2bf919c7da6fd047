from datetime import timedelta

from jobs import Limit, PermanentError, task


@task
def notify(user_id=None, password=None, *tokens, **more):
    return user_id


@task(max_attempts=3, takes_context=True)
def sign_in(context, login, password):
    raise PermanentError(f"{login} was refused with {password!r}")


def complain(result):
    raise PermanentError(f"cannot clean up after {result.args}")


@task(max_attempts=1, on_failure=complain)
def with_a_broken_hook(password):
    raise ValueError


@task(limit=Limit("vendor", max_running=2, rate="10/h", key=lambda account: account))
def charge(account):
    pass


@task(max_running=1, limit_key=lambda token, data: [token], fair_key=lambda token, data: (token, 1))
def sync(token, data):
    pass


@task(debounce=timedelta(minutes=10))
def reindex(page_id):
    pass
