"""Operations that several migrations use. Released migrations rely on what they do."""

from typing import Any

from django.contrib.postgres.operations import AddIndexConcurrently
from django.db.migrations import AddIndex


class AddIndexWhileInUse(AddIndexConcurrently):
    """Builds an index without blocking enqueues, and can be repeated if it was interrupted.

    On another database, where no worker can be running, it is a plain `AddIndex`.
    """

    def database_forwards(self, app_label: str, editor: Any, before: Any, after: Any) -> None:
        if editor.connection.vendor != "postgresql":
            AddIndex.database_forwards(self, app_label, editor, before, after)
            return
        model = after.apps.get_model(app_label, self.model_name)
        if self.allow_migrate_model(editor.connection.alias, model):
            # An interrupted build leaves an invalid index behind.
            editor.remove_index(model, self.index, concurrently=True)
        super().database_forwards(app_label, editor, before, after)

    def database_backwards(self, app_label: str, editor: Any, before: Any, after: Any) -> None:
        operation = AddIndexConcurrently if editor.connection.vendor == "postgresql" else AddIndex
        operation.database_backwards(self, app_label, editor, before, after)
