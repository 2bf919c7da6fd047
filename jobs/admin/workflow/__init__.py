"""The picture of a workflow.

A workflow can have any size, so each stage does a bounded amount of work:

1. `graph` reads the jobs around one job, and only a few of the jobs of each large fan.
2. `groups` folds each large fan, and what runs alongside it, into a group.
3. `counts` counts each group's jobs by state.
4. `diagram` chooses the boxes and arrows, and marks what blocks the workflow.
5. `layout` gives each of them its place, and `boxes` prepares them for the templates.
"""
