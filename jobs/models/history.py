from jobs.models.routing import QueueModel


class TaskCounts(QueueModel):
    class Meta(QueueModel.Meta):
        abstract = True
