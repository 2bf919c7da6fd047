"""Finding the queues that have available jobs, as parts of a `WITH RECURSIVE` statement."""

# No table lists the queues, and SELECT DISTINCT would read every available job. So this hops along
# the index of available jobs from one name to the next, with one lookup for each queue. It hops
# backwards, because the dead entries of claimed jobs pile up at the front of each queue until they
# are vacuumed.
QUEUES_WITH_AVAILABLE_JOBS = """
    queue_hop (queue) AS (
        SELECT (SELECT queue FROM jobs_job WHERE state = 'available' ORDER BY queue DESC LIMIT 1)
        UNION ALL
        SELECT (
            SELECT queue FROM jobs_job WHERE state = 'available' AND queue < queue_hop.queue
            ORDER BY queue DESC LIMIT 1
        )
        FROM queue_hop WHERE queue IS NOT NULL
    ),
    queue_with_available_jobs AS (SELECT queue FROM queue_hop WHERE queue IS NOT NULL)
"""

# The queues from which a worker may claim: those that it serves and that are not paused. The
# parameter `queues` lists the ones that it serves, or is NULL for all.
OPEN_QUEUES = f"""
    {QUEUES_WITH_AVAILABLE_JOBS},
    open_queue AS (
        SELECT queue FROM (
            SELECT queue FROM queue_with_available_jobs WHERE %(queues)s::text[] IS NULL
            UNION ALL
            SELECT unnest(%(queues)s::text[])
        ) AS served
        WHERE NOT EXISTS (SELECT FROM jobs_pause WHERE queue = served.queue)
    )
"""
