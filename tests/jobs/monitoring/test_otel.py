"""OpenTelemetry's middleware under `run_jobs`, with the real SDK and its in-memory exporter."""

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from jobs import enqueue_many, prepare
from jobs.conf.options import Options
from jobs.models import Job
from jobs.store.connection import CallerConnection
from jobs.testing import run_jobs
from jobs.worker.leader.recurring import Recurring
from tests.jobs.monitoring import tasks as own
from tests.project import tasks

pytestmark = pytest.mark.django_db

OTEL = "jobs.contrib.otel.OpenTelemetryMiddleware"
PASSWORD = "an-argument-to-hide"


@pytest.fixture
def provider(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    # `set_tracer_provider` works only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider


@pytest.fixture
def spans(provider, use_middleware):
    """`spans(name)` gives the spans of that name that have ended."""
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    use_middleware(OTEL)
    return lambda name: [span for span in exporter.get_finished_spans() if span.name == name]


def in_a_request():
    return trace.get_tracer(__name__).start_as_current_span("request")


def test_the_trace_goes_from_the_request_through_the_enqueue_into_the_attempt(spans):
    with in_a_request() as request:
        job = tasks.echo.using(queue_name="mail").enqueue()
        assert trace.get_current_span() is request
    run_jobs()
    [send], [process] = spans("send mail"), spans("process mail")
    assert (send.kind, process.kind) == (SpanKind.PRODUCER, SpanKind.CONSUMER)
    assert send.context.trace_id == process.context.trace_id == request.context.trace_id
    assert send.parent.span_id == request.context.span_id
    assert process.parent.span_id == process.links[0].context.span_id == send.context.span_id
    for span, operation, rest in [
        (send, "send", {}),
        (process, "process", {"jobs.attempt": 1, "jobs.outcome": "completed"}),
    ]:
        assert span.status.status_code is StatusCode.UNSET
        assert dict(span.attributes) == {
            "messaging.system": "jobs",
            "messaging.operation.name": operation,
            "messaging.operation.type": operation,
            "messaging.destination.name": "mail",
            "messaging.message.id": job.id,
            "jobs.task": "tests.project.tasks.echo",
            **rest,
        }


@pytest.mark.parametrize("task", [own.with_inner_span, own.with_inner_span_async])
def test_the_tasks_own_spans_are_children_of_the_attempts(spans, task):
    task.enqueue()
    run_jobs()
    assert spans("inner")[0].parent.span_id == spans("process default")[0].context.span_id
    assert len({span.context.trace_id for span in spans("process default")}) == 1
    assert not trace.get_current_span().get_span_context().is_valid


def test_each_attempt_has_a_span_and_the_failed_ones_record_the_error(spans):
    tasks.fail_until.enqueue(2)
    run_jobs(raise_errors=False)
    run_jobs()
    [send], [first, second] = spans("send default"), spans("process default")
    assert first.parent.span_id == second.parent.span_id == send.context.span_id
    assert first.status.status_code is StatusCode.ERROR
    assert (first.attributes["error.type"], first.attributes["jobs.final"]) == ("ValueError", False)
    [event] = first.events
    assert (event.name, event.attributes["exception.type"]) == ("exception", "ValueError")
    assert event.attributes["exception.message"] == "not before attempt 2"
    assert "in fail_until" in event.attributes["exception.stacktrace"]
    assert (second.status.status_code, second.attributes["jobs.attempt"]) == (StatusCode.UNSET, 2)


def test_a_snooze_is_no_error(spans):
    tasks.snooze.enqueue(60)
    run_jobs()
    [span] = spans("process default")
    assert (span.status.status_code, span.attributes["jobs.outcome"]) == (
        StatusCode.UNSET,
        "snoozed",
    )
    assert not span.events


def test_a_recorded_error_holds_no_secret(spans):
    own.sign_in.enqueue("ada", PASSWORD)
    run_jobs(raise_errors=False)
    [span] = spans("process default")
    assert (
        span.status.description == "ValueError: ada was refused at https://example.com/ada/••••••"
    )
    assert span.attributes["jobs.final"] is True
    assert PASSWORD not in span.to_json()


def test_a_recorded_error_holds_no_secret_of_a_step(spans):
    own.repeat_a_steps_secret.enqueue()
    run_jobs(raise_errors=False)
    assert spans("process default")[0].status.description == "ValueError: ••••••"


def test_a_recorded_error_repeats_no_secret_of_a_url_or_of_its_cause(spans):
    own.dump.enqueue(f"postgres://app:{PASSWORD}@db/shop")
    run_jobs(raise_errors=False)
    [span] = spans("process default")
    assert span.status.description == "ValueError: neither •••••• nor •••••• works"
    assert "secret-vault" not in span.to_json()


def test_an_enqueue_that_is_refused_ends_its_span_with_the_error(spans, use_middleware):
    use_middleware(OTEL, f"{own.__name__}.Refuses")
    with pytest.raises(PermissionError):
        own.sign_in.enqueue("ada", PASSWORD)
    [span] = spans("send default")
    assert span.status.description == "PermissionError: not with ['ada', '••••••']"
    assert "messaging.message.id" not in span.attributes
    assert PASSWORD not in span.to_json()


def test_each_job_of_a_batch_has_a_span_and_a_duplicates_names_the_existing_job(spans):
    with in_a_request() as request:
        results = enqueue_many([prepare(tasks.unique, name) for name in "aba"])
    sent = spans("send default")
    assert [span.attributes["messaging.message.id"] for span in sent] == [r.id for r in results]
    assert results[0].id == results[2].id
    assert {span.parent.span_id for span in sent} == {request.context.span_id}


@pytest.mark.parametrize(("size", "arrives"), [(10, True), (4000, False)])
def test_baggage_travels_unless_it_would_crowd_the_meta(spans, size, arrives):
    carried = baggage.set_baggage("other", "y" * size, baggage.set_baggage("plan", "x" * size))
    token = context.attach(carried)
    own.with_inner_span.enqueue()
    context.detach(token)
    assert run_jobs()[0].return_value == ("x" * size if arrives else None)
    assert spans("process default")[0].parent.span_id == spans("send default")[0].context.span_id


def test_a_tick_starts_a_trace_of_its_own(spans, recurring):
    path = recurring(every=3600).module_path
    with in_a_request() as request:
        for _ in range(2):
            list(Recurring(CallerConnection(), Options()).run())
        run_jobs()
    [span] = [span for span in spans("process default") if span.attributes["jobs.task"] == path]
    assert (span.parent, span.links, spans("send default")) == (None, (), [])
    assert span.context.trace_id != request.context.trace_id


def test_without_an_sdk_a_job_carries_nothing_and_runs(use_middleware):
    use_middleware(OTEL)
    tasks.echo.enqueue()
    assert Job.objects.get().meta is None
    assert [result.status for result in run_jobs()] == ["SUCCESSFUL"]
