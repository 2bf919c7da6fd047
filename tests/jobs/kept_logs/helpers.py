import logging

from jobs.attempt.logs.lines import decode_line, encode_line
from jobs.models import AttemptLog
from jobs.store.log_excerpt import LogExcerpt
from jobs.store.logs import RunLog
from tests.jobs.supervisor.rows import job_row


def kept(job, attempt=1):
    """The text of each stored line, with the number of lines that were left out in their place."""
    if not (row := AttemptLog.objects.filter(job_id=job.id, attempt=attempt).first()):
        return []
    assert len(row.first_lines.encode()) + len(row.last_lines.encode()) <= 64_000
    excerpt = LogExcerpt.from_columns(row.first_lines, row.last_lines, row.line_count)
    first, last = (
        [decode_line(line).text for line in end] for end in (excerpt.first, excerpt.last)
    )
    return [*first, *([excerpt.left_out] if excerpt.left_out else []), *last]


def numbers(*limits):
    return [str(number) for number in range(*limits)]


def add(run, *texts):
    for text in texts:
        fields = {"msg": text, "levelno": logging.INFO, "levelname": "INFO", "name": "shop.tasks"}
        run.lines.add(encode_line(logging.makeLogRecord(fields)))


def run_log(job, *texts, **fields):
    add(run := RunLog(job_row(str(job.id), **fields)), *texts)
    return run
