"""Finding, taking and giving up the keys that jobs carry."""

from collections.abc import Collection, Mapping

from psycopg.sql import quote

from jobs.store.connection import Connection
from jobs.store.payload import dumps
from jobs.store.states import FINISHED, State

_UNFINISHED = ",".join(state for state in State.values if state not in FINISHED)

# A limit key is in use while it has unfinished jobs, or starts that count toward its rate.
LIMIT_KEY_IS_IN_USE = f"""(
    EXISTS (
        SELECT FROM unnest('{{{_UNFINISHED}}}'::text[]) AS each (state), LATERAL (
            SELECT FROM jobs_job
            WHERE state = each.state AND limit_key = name AND NOT blocked AND finished_at IS NULL
            LIMIT 1
        ) AS job
    ) OR EXISTS (
        SELECT FROM jobs_start
        WHERE limit_key = name AND expires_at > statement_timestamp() OFFSET 0
    )
)"""

KEYS_IN_USE = f"""
    SELECT name FROM unnest(%(unique_keys)s::text[]) AS name
    WHERE EXISTS (SELECT FROM jobs_job WHERE unique_key = name OFFSET 0)
    UNION ALL
    SELECT name FROM unnest(%(limit_keys)s::text[]) AS name WHERE {LIMIT_KEY_IS_IN_USE}
"""

# The jobs are locked in the order of their keys, as an insert locks them.
GIVE_UP_UNIQUE_KEYS = """
    UPDATE jobs_job SET unique_key = NULL WHERE id = ANY(ARRAY(
        SELECT id FROM jobs_job WHERE id = ANY(%(ids)s::uuid[]) AND unique_key IS NOT NULL
        ORDER BY unique_key COLLATE "C" FOR NO KEY UPDATE
    ))
"""

# A unique index has no SKIP LOCKED: a write waits for any open transaction that has the same key.
# So this gives up at once, in a block that keeps the error from ending the transaction.
TAKE_UNIQUE_KEYS_IF_FREE = """
    DO $$
    DECLARE usual_timeout text := current_setting('lock_timeout'); wanted record;
    BEGIN
        SET LOCAL lock_timeout = '1ms';
        FOR wanted IN SELECT * FROM json_each_text({ids_by_key}) LOOP
            BEGIN
                UPDATE jobs_job SET unique_key = wanted.key WHERE id = wanted.value::uuid;
            EXCEPTION WHEN unique_violation OR lock_not_available THEN
            END;
        END LOOP;
        PERFORM set_config('lock_timeout', usual_timeout, true);
    END $$
"""


def keys_in_use(db: Connection, keys: Collection[tuple[str, str]]) -> set[str]:
    """Take pairs of a column, `unique_key` or `limit_key`, and a key. Return the keys in use."""
    params = {
        f"{wanted}s": [key for column, key in keys if column == wanted]
        for wanted in ("unique_key", "limit_key")
    }
    return {key for (key,) in db.query(KEYS_IN_USE, params)}


def give_up_unique_keys(db: Connection, job_ids: Collection[str]) -> None:
    """The jobs stay as they are in every other way, and no longer have duplicates."""
    db.query(GIVE_UP_UNIQUE_KEYS, {"ids": list(job_ids)})


def take_unique_keys_if_free(db: Connection, ids_by_key: Mapping[str, str]) -> None:
    """Give keys to jobs that this transaction has inserted, without waiting for anyone."""
    if ids_by_key:
        db.query(TAKE_UNIQUE_KEYS_IF_FREE.format(ids_by_key=quote(dumps(ids_by_key))))
