import os

from eventail.settings import *  # noqa: F403
from eventail.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "shop"]
ROOT_URLCONF = "shop.urls"

if "SAMPLE_MIGRATION" in os.environ:
    MIGRATION_MODULES = {"jobs": "shop.samples"}
