"""The lines that `KEEP_LOGS` has kept, for a job's page. It shows one attempt's at a time."""

import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from jobs.admin.presenters import JobPresenter
from jobs.attempt.logs.lines import CUT, decode_line
from jobs.conf.options import current_options
from jobs.masking import HIDDEN
from jobs.models import Job
from jobs.reports.sql import fetch_all
from jobs.store.log_excerpt import LogExcerpt
from jobs.store.logs import MOST_ATTEMPTS

# The mask may not know a secret of which a cut has left only the start. So this many characters
# before a cut are there for the mask to read, and are shown only to those who may see secrets.
CUT_MARGIN = 300

_READ = """
    -- The chosen attempt's log, or else the latest, and the numbers of all that have one.
    SELECT attempt, first_lines, last_lines, line_count,
        ARRAY(SELECT attempt FROM jobs_attemptlog WHERE job_id = %(job)s ORDER BY attempt)
    FROM jobs_attemptlog WHERE job_id = %(job)s
    ORDER BY attempt = %(chosen)s DESC, attempt DESC LIMIT 1
"""


class KeptLogs:
    """Reads which of a job's attempts have a log, and the lines of the one that is `shown`."""

    shown: int | None
    attempts: list[int]
    most_attempts = MOST_ATTEMPTS

    def __init__(self, job: Job, chosen: int | None) -> None:
        self._job = job
        found = fetch_all(_READ, {"job": job.id, "chosen": chosen or 0}) if job.started_at else []
        self.shown, first, last, count, self.attempts = found[0] if found else (None, "", "", 0, [])
        self.excerpt = LogExcerpt.from_columns(first, last, count)

    @property
    def is_expected(self) -> bool:
        """Whether it is worth saying that there is no log."""
        return bool(self._job.started_at) and current_options().keep_logs is not None

    @property
    def may_lack_attempts(self) -> bool:
        return bool(self.attempts) and self.attempts[-1] > MOST_ATTEMPTS

    def rows(self, presenter: JobPresenter, *, is_masked: bool) -> list[dict[str, Any]]:
        """One for each line. There are none if the job's secrets are not all known."""
        lines = [decode_line(line) for line in (*self.excerpt.first, *self.excerpt.last)]
        if not (lines and presenter.job_secrets.are_known):
            return []
        texts = _mask_together([line.text for line in lines], presenter.message)
        mask_name, margin = cache(presenter.message), CUT_MARGIN if is_masked else 0
        rows: list[dict[str, Any]] = []
        for line, text in zip(lines, texts, strict=True):
            moment = timezone.localtime(datetime.fromtimestamp(line.time, UTC))
            follows_gap = len(rows) == len(self.excerpt.first)
            row = {
                "left_out_before": self.excerpt.left_out if follows_gap else 0,
                "day": moment.strftime("%Y-%m-%d %Z"),
                "time": moment.time().isoformat("milliseconds"),
                "tone": _tone(line.level),
                "level": line.level_name,
                "logger": _show_cuts(mask_name(line.logger), margin),
                "text": _show_cuts(text, margin),
            }
            rows.append(row)
        return rows


def _mask_together(texts: list[str], mask: Callable[[str], str]) -> list[str]:
    """Mask the texts as one, since a secret may go on in the next record, and part them again."""
    whole = "\n".join(texts)
    restored, *pieces = mask(whole).split(HIDDEN)
    position = len(restored)
    # Where the dots stand for several lines, each of those lines gets dots of its own. Only what
    # the mask has returned is shown. The original is used just to find its line breaks.
    for number, piece in enumerate(pieces, 1):
        start = len(whole) - len(piece) if number == len(pieces) else whole.find(piece, position)
        restored += re.sub(r"[^\n]+", HIDDEN, whole[position:start] or HIDDEN) + piece
        position = start + len(piece)
    lines = iter(restored.split("\n"))
    return ["\n".join(islice(lines, text.count("\n") + 1)) for text in texts]


def _show_cuts(text: str, margin: int) -> str:
    *before_cuts, rest = re.split(f"\n?{CUT}", text)
    note = _("[… the rest was cut]")
    return "".join(f"{part[: max(len(part) - margin, 0)]} {note}" for part in before_cuts) + rest


def _tone(level: int) -> str:
    return "critical" if level >= logging.ERROR else "warning" if level >= logging.WARNING else ""
