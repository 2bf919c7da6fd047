"""The views behind the admin's buttons. Each takes a POST, calls `jobs.control`, and logs it."""
