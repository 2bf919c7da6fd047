from jobs import PermanentError, task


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
