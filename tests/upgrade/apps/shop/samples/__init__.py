"""The first release's migrations of `jobs`, followed by a sample that the checks must judge."""

import jobs.migrations

__path__ = [*__path__, *jobs.migrations.__path__]
