"""The forms with which a user enqueues a task, or stores a schedule for it."""
