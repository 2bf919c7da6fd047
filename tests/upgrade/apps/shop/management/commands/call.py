import json

from django.core.management.base import BaseCommand
from django.utils.module_loading import import_string


class Command(BaseCommand):
    help = "Call a function of this app with a JSON list of arguments, and print its value as JSON."
    requires_system_checks = []

    def add_arguments(self, parser):
        parser.add_argument("function")
        parser.add_argument("arguments", type=json.loads)

    def handle(self, function, arguments, **options):
        return json.dumps(import_string(f"shop.{function}")(*arguments))
