"""Lets `python -m eventail` do what the `eventail` command does."""

from eventail.cli import main

if __name__ == "__main__":
    main()
