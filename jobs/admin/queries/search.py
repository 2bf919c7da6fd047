"""Finds jobs by their id, or by text in their task, latest error or arguments.

A search has two stages. SQL finds the candidates: rows that contain the text anywhere. Python then
checks each candidate against what the user would be shown. So a search cannot confirm a guess at a
masked secret, and does not match the punctuation of the stored JSON.

No index helps with the first stage. It scans the table from the newest job back, one window of ids
at a time, so that it can stop at its time limit and say where to go on.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from jobs.admin.queries.selection import HIGHEST_ID, LOWEST_ID, Matches, Selection
from jobs.masking import Mask, NoMask
from jobs.masking.arguments import leaf_values, name_arguments
from jobs.reports.estimates import Count
from jobs.reports.job_secrets import HAS_STEPS, read_job_secrets
from jobs.reports.sql import TimeLimitExceeded, fetch_all, time_limit

# The first window is small, so that recent matches come quickly. Windows then grow, so that a
# search through the whole table takes few queries.
MIN_WINDOW, MAX_WINDOW, WINDOW_GROWTH = 5_000, 320_000, 4
# These two bound the size of one query's answer. Larger arguments are read one job at a time.
CANDIDATES_PER_QUERY, MAX_INLINE_BYTES = 1000, 10_000
# The secrets of this many small jobs are read in one query.
CHECKED_TOGETHER = 100

_NAME_EQUALS_VALUE = re.compile(r"""["']?([\w.-]+)["']?\s*=\s*(.+)""")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_WINDOW_FLOOR = """
    SELECT id FROM jobs_job WHERE id < %(before)s ORDER BY id DESC OFFSET %(size)s LIMIT 1
"""

_CANDIDATES = """
    -- The jobs in the window that pass the filters and contain the text. MATERIALIZED hides the
    -- ORDER BY below from this scan, which leaves the planner free to choose the quickest way.
    WITH found AS MATERIALIZED (
        SELECT id FROM jobs_job
        WHERE id >= %(floor)s AND id < %(before)s AND {where} AND ({contains_text})
    )
    -- The newest of them, with the columns that Python checks.
    SELECT id, task, error_type, error_message, meta,
        {has_steps} OR greatest(octet_length(arguments), octet_length(result)) >= %(max_bytes)s,
        CASE WHEN octet_length(arguments) < %(max_bytes)s THEN arguments END
    FROM (SELECT id FROM found ORDER BY id DESC LIMIT %(limit)s) newest
    JOIN jobs_job USING (id) ORDER BY id DESC
"""


class Candidate(NamedTuple):
    """The searchable columns of a job that contains the text somewhere, perhaps in a secret."""

    id: UUID
    task: str
    error_type: str | None
    error_message: str | None
    meta: str | None  # It is not searched, but its secrets may stand in the other columns.
    is_large: bool  # It has steps, or large arguments or a large result.
    arguments: str


class Search:
    """One search among the jobs of a selection. After `run`, `timed_out` says if it stopped early.

    For a text such as `user_id=4711`, `name` and `value` are its two sides. For any other text,
    `name` is empty and `value` is the whole text.
    """

    def __init__(self, text: str, selection: Selection, *, sees_secrets: bool) -> None:
        self.selection = selection
        self.sees_secrets = sees_secrets
        self.text = _unquote(text)
        pair = _NAME_EQUALS_VALUE.fullmatch(text.strip())
        self.name, self.value = (pair[1].lower(), _unquote(pair[2])) if pair else ("", self.text)
        self.timed_out = False

    def run(self, limit: int, seconds: float, before: UUID = HIGHEST_ID) -> Matches:
        """Goes back from `before` until it has `limit` jobs, or until `seconds` have passed."""
        if by_id := self._find_by_id(before):
            return by_id
        deadline = time.monotonic() + seconds
        ids: list[UUID] = []
        likely: list[tuple[Candidate, Mask]] = []
        position = before  # Every job from here up has been checked, or is in `likely`.
        try:
            for position, candidate in self._scan(before, deadline):
                if candidate and self._matches(candidate, mask := self._mask_of_call(candidate)):
                    likely.append((candidate, mask))
                    is_enough = len(likely) >= min(CHECKED_TOGETHER, limit - len(ids))
                    if is_enough or candidate.is_large:
                        ids += self._confirm(likely)
                        likely.clear()
                if len(ids) == limit:
                    return Matches(ids, Count(len(ids)), next_before=position)
                if time.monotonic() > deadline:
                    raise TimeLimitExceeded
        except TimeLimitExceeded:
            self.timed_out = True
        ids += self._confirm(likely)
        return Matches(ids, Count(len(ids)), next_before=position if self.timed_out else None)

    def _find_by_id(self, before: UUID) -> Matches | None:
        """The job whose id is the text, or None. A UUID that is no job's id may be an argument."""
        try:
            job_id = UUID(self.text)
        except ValueError:
            return None
        matches = replace(self.selection, ids=(job_id,)).newest(1, before)
        return matches if matches.ids and self.selection.ids is None else None

    def _scan(self, before: UUID, deadline: float) -> Iterator[tuple[UUID, Candidate | None]]:
        """Each candidate with its id, newest first.

        After each window it also yields the window's lowest id, with None. That tells the caller
        how far the scan has come, even if it has found nothing.
        """
        sql, parameters = self._candidates_query()
        window = MIN_WINDOW
        while True:
            with time_limit(deadline - time.monotonic()):
                floor = _window_floor(before, window)
            with time_limit(deadline - time.monotonic()):
                rows = fetch_all(sql, parameters | {"floor": floor, "before": before})
            for candidate in map(Candidate._make, rows):
                arguments = candidate.arguments or _read_large_arguments(candidate.id)
                yield candidate.id, candidate._replace(arguments=arguments)
            if len(rows) == CANDIDATES_PER_QUERY:
                # The window may hold more. Candidates are dense here, so a small window will do.
                before, window = rows[-1][0], MIN_WINDOW
            elif floor == LOWEST_ID:
                return
            else:
                yield floor, None
                before, window = floor, min(WINDOW_GROWTH * window, MAX_WINDOW)

    def _candidates_query(self) -> tuple[str, dict[str, Any]]:
        where, parameters = self.selection.where()
        # The name of a task or of an exception cannot hold `name=value`.
        columns = ["error_message"] if self.name else ["error_message", "error_type", "task"]
        contains_text = " OR ".join(
            [self._like("arguments", "json_pattern"), *(self._like(c, "pattern") for c in columns)]
        )
        # Only the value is looked for, since the name of a positional argument is not stored.
        value = self.value.lower() if self.value.isascii() else self.value
        parameters |= {
            "pattern": _like_pattern(value),
            "json_pattern": _like_pattern(json.dumps(value, ensure_ascii=False)[1:-1]),
            "max_bytes": MAX_INLINE_BYTES,
            "limit": CANDIDATES_PER_QUERY,
        }
        sql = _CANDIDATES.format(where=where, contains_text=contains_text, has_steps=HAS_STEPS)
        return sql, parameters

    def _like(self, column: str, parameter: str) -> str:
        """The cheapest comparison that ignores case, since folding case takes most of a scan."""
        if self.value.lower() == self.value.upper():  # It has no letters.
            return f"{column} LIKE %({parameter})s"
        if self.value.isascii():
            return f'lower({column} COLLATE "C") LIKE %({parameter})s'
        return f"{column} ILIKE %({parameter})s"

    def _mask_of_call(self, job: Candidate) -> Mask:
        return NoMask() if self.sees_secrets else Mask.for_job(job.task, job.arguments, job.meta)

    def _confirm(self, likely: list[tuple[Candidate, Mask]]) -> list[UUID]:
        """Those that still match once the secrets from the rest of the job are masked too."""
        if self.sees_secrets:
            return [candidate.id for candidate, _mask in likely]
        secrets = read_job_secrets([job.id for job, _mask in likely if not job.is_large])
        confirmed = []
        for job, mask in likely:
            # A large job is read alone, so that it has the same budget as on its own page.
            learnt = read_job_secrets([job.id]) if job.is_large else secrets
            whole_mask = learnt[job.id].added_to(mask)
            if whole_mask is mask or self._matches(job, whole_mask):
                confirmed.append(job.id)
        return confirmed

    def _matches(self, candidate: Candidate, mask: Mask) -> bool:
        """Whether the job still matches once its secrets are masked."""
        if (
            self._occurs_in(candidate.task)
            or self._occurs_in(candidate.error_type or "")
            or self._occurs_in(mask.message(candidate.error_message))
        ):
            return True
        for name, value in name_arguments(candidate.task, candidate.arguments):
            for names, leaf in leaf_values(mask.value(value, name), (name,)):
                text = leaf if isinstance(leaf, str) else json.dumps(leaf)
                # Both `user_id` and `order.user_id` name the key "user_id" inside "order".
                has_the_name = f".{'.'.join(names).lower()}".endswith(f".{self.name}")
                if (has_the_name and text.lower() == self.value.lower()) or self._occurs_in(text):
                    return True
        return False

    def _occurs_in(self, text: str) -> bool:
        """Ignores case. A number must stand alone: 4711 is not in 47110, 0.4711 or a UUID."""
        wanted, text = self.text.lower(), text.lower()
        if wanted not in text:
            return False
        if not _NUMBER.fullmatch(self.value):
            return True
        # No letter or digit may touch it, and neither may a decimal point with a digit beyond.
        standing_alone = rf"(?<![^\W_])(?<!\d\.){re.escape(wanted)}(?![^\W_]|\.\d)"
        return bool(re.search(standing_alone, _UUID.sub(" ", text)))


def _unquote(text: str) -> str:
    text = text.strip()
    quoted = len(text) > 2 and text[0] + text[-1] in ('""', "''", "“”")
    return text[1:-1] if quoted else text


def _like_pattern(text: str) -> str:
    """A LIKE pattern that finds `text` anywhere, taking its %, _ and backslashes literally."""
    return "%" + re.sub(r"[\\%_]", r"\\\g<0>", text) + "%"


def _window_floor(before: UUID, size: int) -> UUID:
    """The id that lies `size` jobs below `before`, or the lowest id if fewer jobs are left."""
    rows = fetch_all(_WINDOW_FLOOR, {"before": before, "size": size})
    return next((job_id for (job_id,) in rows), LOWEST_ID)


def _read_large_arguments(job_id: UUID) -> str:
    rows = fetch_all("SELECT arguments FROM jobs_job WHERE id = %s", [job_id])
    return next((arguments for (arguments,) in rows), "[[],{}]")  # The job may be gone by now.
