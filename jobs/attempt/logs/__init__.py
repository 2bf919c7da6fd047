"""`KEEP_LOGS`: hearing what an attempt logs, and making each record into a line that can be stored.

A runner sends each line to its supervisor at once, so that the line outlives a crash. The
supervisor writes the lines in batches; see `jobs.worker.supervisor.log_writer`.
"""
