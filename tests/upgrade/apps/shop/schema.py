"""A database's schema, and the changes to it that older code cannot work with.

Each function takes `query`, which runs a statement and returns its rows.
"""

from collections import namedtuple

Column = namedtuple("Column", "type not_null has_default")


def columns(query):
    """Each column, by its table's name and its own."""
    rows = query(
        """
        SELECT table_name, column_name, udt_name, is_nullable = 'NO',
            column_default IS NOT NULL OR is_identity = 'YES' OR is_generated = 'ALWAYS'
        FROM information_schema.columns WHERE table_schema = 'public'
        """
    )
    return {(table, name): Column(*facts) for table, name, *facts in rows}


def definitions(query):
    """A line for each column, index and constraint, which also says whether it is valid."""
    rows = query(
        """
        SELECT pg_get_indexdef(indexrelid) || CASE WHEN indisvalid THEN '' ELSE ' INVALID' END
        FROM pg_index JOIN pg_stat_user_indexes USING (indexrelid)
        UNION ALL
        SELECT conname || ' ' || pg_get_constraintdef(oid)
        FROM pg_constraint WHERE connamespace = 'public'::regnamespace
        """
    )
    return {line for (line,) in rows} | {f"{key} {facts}" for key, facts in columns(query).items()}


def faults(released, query):
    """A sentence for each rule that the schema breaks for code written for `released` columns."""
    current, tables = columns(query), {table for table, _ in released}
    found = [f"{table}.{name} is gone" for table, name in released.keys() - current.keys()]
    for (table, name), now in current.items():
        if was := released.get((table, name)):
            if now.type != was.type:
                found.append(f"{table}.{name} has another type")
            if now.not_null > was.not_null or now.has_default < was.has_default:
                found.append(f"{table}.{name} now needs a value")
        elif table in tables and now.not_null and not now.has_default:
            found.append(f"{table}.{name} is new, and neither nullable nor has a db_default")
    references = query("SELECT conname FROM pg_constraint WHERE confrelid = 'jobs_job'::regclass")
    return found + [f"{name} is a foreign-key constraint to jobs" for (name,) in references]
