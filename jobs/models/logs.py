from jobs.models.routing import QueueModel


class AttemptLog(QueueModel):
    class Meta(QueueModel.Meta):
        abstract = True
