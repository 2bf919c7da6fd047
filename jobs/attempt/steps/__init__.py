"""Steps and waits, with which a job resumes where it stopped.

Each attempt runs the task from the top. A step that an earlier attempt has recorded returns its
value without being called. A wait that is not over *suspends* the job: it unwinds the task, and the
attempt's outcome says what the job waits for.

- `methods` is what a task sees on `current_job()`. `base` is behind it, in two implementations.
- `recorded` is the one for a running job. It keeps the rules of `guard`, leaves `wait_for_jobs` to
  `awaiting`, and ends a task early with the exceptions of `exits`. Its `journal` knows the records,
  and the journal's `writer` gets new ones committed.
- `direct` is the one for a task that is called with no job.

`jobs.store.steps` has the statements, and says why an atomic step commits exactly once.
"""
