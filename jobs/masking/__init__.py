"""Hides a job's secrets in whatever is shown of it: arguments, errors, progress and result.

Masking works on the values that it is given and never reads the database, so any process can use
it. The stored job is not changed.
"""

from jobs.masking.mask import HIDDEN, Mask, NoMask

__all__ = ["HIDDEN", "Mask", "NoMask"]
