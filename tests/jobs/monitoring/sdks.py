"""The real SDKs, set up so that what they would send stays on this machine."""

import logging

import sentry_sdk
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from sentry_sdk.integrations.logging import LoggingIntegration
from sentry_sdk.transport import Transport


def note(*args, **details):
    from tests.project import tasks  # It needs the settings, which import this module.

    tasks.note(*args, **details)


def start_sentry(on_event, *, waits_for_flush=False, **options):
    """`on_event` gets each event and check-in as it would be sent."""
    waiting = []

    class InProcess(Transport):
        def capture_envelope(self, envelope):
            waiting.extend(item for item in envelope.items if item.type in ("event", "check_in"))
            if not waits_for_flush:
                self.flush()

        def flush(self, timeout=None, callback=None):
            while waiting:
                on_event(waiting.pop(0).payload.json)

    # Version 2 makes an event of each logged error by default. This has version 3 do so too.
    logs = LoggingIntegration(level=logging.INFO, event_level=logging.ERROR)
    options = {"transport": InProcess, "integrations": [logs], "release": "test"} | options
    sentry_sdk.init("http://dummy@127.0.0.1:1/1", **options)


class LedgerExporter(SpanExporter):
    def export(self, spans):
        for span in spans:
            ids = {"trace": span.context.trace_id, "id": span.context.span_id}
            parent = span.parent and span.parent.span_id
            note("span", name=span.name, parent=parent, attributes=dict(span.attributes), **ids)
        return SpanExportResult.SUCCESS
