import os
from pathlib import Path

from django.apps import AppConfig

import eventail
import jobs


def root_of(package):
    return str(Path(package.__file__).resolve().parents[1])


class ShopConfig(AppConfig):
    name = "shop"

    def ready(self):
        """Stop any process, a runner included, that has imported the wrong version's code."""
        expected = os.environ["EXPECTED_ROOT"]
        for package in (jobs, eventail):
            if root_of(package) != expected:
                raise ImportError(f"{package.__file__} is not the code in {expected}.")
