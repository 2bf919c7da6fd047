"""Ways of running `migrate` that show what it does to a queue that is in use."""
