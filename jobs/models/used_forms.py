from jobs.models.routing import QueueModel


class UsedForm(QueueModel):
    class Meta(QueueModel.Meta):
        abstract = True
