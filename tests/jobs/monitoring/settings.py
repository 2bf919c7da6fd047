"""Settings for workers that write their events and spans to the test's ledger.

Neither SDK is left to flush by itself at the exit, so that the tests see the runner do it.
"""

import os

import sentry_sdk
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from sentry_sdk.integrations.atexit import AtexitIntegration

from tests.jobs.monitoring.sdks import LedgerExporter, note, start_sentry
from tests.project.settings import *  # noqa: F403

start_sentry(
    lambda event: note("sentry", sent=event),
    waits_for_flush="TEST_WAITS_FOR_FLUSH" in os.environ,
    disabled_integrations=[AtexitIntegration()],
)
sentry_sdk.set_tag("region", "north")
sentry_sdk.add_breadcrumb(message="from start-up")

provider = TracerProvider(shutdown_on_exit=False)
provider.add_span_processor(BatchSpanProcessor(LedgerExporter(), schedule_delay_millis=600_000))
trace.set_tracer_provider(provider)
