"""Finds the jobs that the list shows, and that a bulk action changes.

`filters` reads the query string into a `Selection`, and `search` looks for text within one. Both
give jobs newest first. A job's id begins with the time at which it was made, so that is the order
of the primary key, and a page begins below an id (`before`) instead of at an offset.
"""
