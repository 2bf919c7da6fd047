"""Middleware that comes with the queue. Nothing here is imported unless a project names it."""
