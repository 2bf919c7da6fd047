"""Middleware that carries an OpenTelemetry trace from the enqueue into each attempt.

The spans follow the semantic conventions for messaging. Only the API is used, so the project
chooses the SDK, the exporter and the propagators.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context, propagate, trace
from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, Status, StatusCode

from jobs.attempt.current import CurrentJob
from jobs.attempt.errors import describe_error
from jobs.attempt.observing import AttemptReport, Observer, Report
from jobs.enqueuing.outgoing import OutgoingJob
from jobs.masking import Mask
from jobs.store.rows import JobRow

__all__ = ["OpenTelemetryMiddleware"]

META_KEY = "trace_context"
# Baggage may come from a request's headers. It must not fill `meta`, or the job would be refused.
MOST_CONTEXT_BYTES = 2048


class OpenTelemetryMiddleware(Observer):
    """Makes a producer span for each job that is enqueued, and a consumer span for each attempt."""

    def __init__(self) -> None:
        self._tracer = trace.get_tracer("jobs")

    def on_enqueue(self, job: OutgoingJob) -> None:
        if job._is_schedule:  # Its ticks would all join this one trace, for ever.
            return
        attributes = _attributes("send", job.task, job.queue)
        span = self._tracer.start_span(
            f"send {job.queue}", kind=SpanKind.PRODUCER, attributes=attributes
        )

        def end(id_or_error: str | BaseException) -> None:
            if isinstance(id_or_error, str):
                span.set_attribute("messaging.message.id", id_or_error)
            else:
                mask = Mask.for_job(job.task, json.dumps([job.args, job.kwargs]), None)
                _record_error(span, id_or_error, mask)
            span.end()

        job._when_enqueue_ends(end)
        if carrier := _carrier_for(span):
            job.meta[META_KEY] = carrier

    @contextmanager
    def _observe(self, job: CurrentJob, row: JobRow) -> Iterator[Report]:
        # This starts from an empty context, so a job that carries none begins a trace of its own.
        parent = propagate.extract(job.meta.get(META_KEY, {}), Context())
        producer = trace.get_current_span(parent).get_span_context()
        attributes = _attributes("process", job.task or row.task, row.queue)
        span = self._tracer.start_span(
            f"process {row.queue}",
            parent,
            SpanKind.CONSUMER,
            {**attributes, "messaging.message.id": row.id, "jobs.attempt": row.attempt},
            links=[Link(producer)] if producer.is_valid else [],
        )

        def report(attempt: AttemptReport) -> None:
            span.set_attribute("jobs.outcome", attempt.ending)
            if attempt.error is not None:
                span.set_attribute("jobs.final", attempt.is_final)
                mask = Mask.for_job(row.task, row.arguments, row.meta).knowing(job._step_values())
                _record_error(span, attempt.error, mask)

        token = context.attach(trace.set_span_in_context(span, parent))
        try:
            yield report
        finally:
            context.detach(token)
            span.end()

    def _flush(self, timeout: float) -> None:
        # The SDK's provider has this method. The API's own does not, and has nothing to send.
        if force_flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            force_flush(round(timeout * 1000))


def _attributes(operation: str, task: str, queue: str) -> dict[str, str]:
    return {
        "messaging.system": "jobs",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": queue,
        "jobs.task": task,
    }


def _carrier_for(span: Span) -> dict[str, str]:
    """Return the span's context as the propagators write it, with the baggage if that is small."""
    for surroundings in (context.get_current(), Context()):
        carrier: dict[str, str] = {}
        propagate.inject(carrier, trace.set_span_in_context(span, surroundings))
        if len(json.dumps(carrier)) <= MOST_CONTEXT_BYTES:
            return carrier
    return {}


def _record_error(span: Span, error: BaseException, mask: Mask) -> None:
    """This stands in for `span.record_exception`, which would send the error's text unmasked."""
    if not span.is_recording():
        return
    described = describe_error(error)
    mask = mask.knowing([("", [described.message, described.traceback])])
    error_type, message = described.type.removeprefix("builtins."), mask.text(described.message)
    span.set_attribute("error.type", error_type)
    span.set_status(Status(StatusCode.ERROR, f"{error_type}: {message}"))
    details = {
        "exception.type": error_type,
        "exception.message": message,
        "exception.stacktrace": mask.text(described.traceback),
    }
    span.add_event("exception", details)
