from jobs import task
from tests.project.tasks import pass_gate


@task(every=3600)
def held():
    pass_gate("go")
