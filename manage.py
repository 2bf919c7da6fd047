#!/usr/bin/env python3
"""Runs the site's commands in a checkout. The site finds `.env` and `.data` beside this file."""

from pathlib import Path

from eventail.cli import main

if __name__ == "__main__":
    main(Path(__file__).resolve().parent)
