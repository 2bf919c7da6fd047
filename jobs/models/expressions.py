"""Expressions for indexes. Released migrations rely on what they do."""

from typing import Any

from django.db.models import Expression, Field


class PostgresSQL(Expression):
    """SQL for PostgreSQL alone. On another database, where no worker runs, it is NULL."""

    def __init__(self, sql: str, output_field: "Field[Any, Any]") -> None:
        super().__init__(output_field)
        self.sql = sql

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[()]]:
        return self.sql if connection.vendor == "postgresql" else "NULL", ()
