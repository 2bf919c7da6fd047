import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jobs.models import Job
from jobs.store.payload import MAX_BYTES, MAX_DEPTH

texts = st.text(st.characters(exclude_categories=()), max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=10,
)  # fmt: skip
quick = settings(max_examples=60, suppress_health_check=list(HealthCheck))


@quick
@given(body=values)
def test_any_json_reaches_the_task_as_it_was_sent(caller, body):
    sent = json.dumps(body)
    job = Job.objects.get(id=caller.send("/accept", sent).json()["job_id"])
    assert repr(json.loads(job.arguments)) == repr([[json.loads(sent)], {}])


@quick
@given(body=values, noise=st.binary(max_size=4), at=st.integers(0, 40), cut=st.integers(0, 3))
def test_damaged_json_is_either_accepted_or_refused_in_json(caller, body, noise, at, cut):
    data, before = json.dumps(body).encode(), Job.objects.count()
    response = caller.send("/accept", data[:at] + noise + data[at + cut :])
    outcome = (response.status_code, sorted(response.json()), Job.objects.count() - before)
    assert outcome in [(202, ["job_id", "status"], 1), (400, ["error"], 0)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "Expecting value"),
        (b"a=1&b=2", "line 1 column 1"),
        (b"{'a': 1}", "double quotes"),
        (b'{"a": NaN}', "NaN is not a finite number"),
        (b"[-1e999]", "-1e999 is not a finite number"),
        (b'"caf\xe9"', "utf-8"),
        (b"1" * 100_000, "digits"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_body_that_is_not_json_is_refused_with_the_cause(caller, data, cause):
    response = caller.send("/accept", data)
    assert response.status_code == 400
    assert cause in response.json()["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_is_read(caller, encoding):
    assert caller.send("/accept", '{\r\n"é": 1\r\n}\r\n'.encode(encoding)).status_code == 202
    assert Job.objects.get().arguments == '[[{"é":1}],{}]'


@pytest.mark.parametrize(("size", "status"), [(MAX_BYTES, 202), (MAX_BYTES + 1, 413)])
def test_the_size_limit_is_exact(caller, size, status):
    assert caller.submit("/accept", "x" * (size - 2)).status_code == status


def test_a_body_far_too_large_is_refused_without_being_read(caller):
    # The test client raises if more is read than was sent.
    response = caller.send("/accept", "1", CONTENT_LENGTH=str(2**40))
    assert response.status_code == 413
    assert "1,048,576 bytes" in response.json()["error"]


def test_the_projects_own_lower_limit_is_named(caller, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    response = caller.submit("/accept", "x" * 20)
    assert response.status_code == 413
    assert "DATA_UPLOAD_MAX_MEMORY_SIZE" in response.json()["error"]


def test_a_chunked_body_that_wsgi_cannot_deliver_asks_for_a_length(caller):
    assert caller.send("/accept", "", HTTP_TRANSFER_ENCODING="chunked").status_code == 411


def test_the_nesting_limit_is_exact_and_holds_at_any_depth(caller):
    assert caller.send("/accept", "[" * MAX_DEPTH + "]" * MAX_DEPTH).status_code == 202
    for depth in [MAX_DEPTH + 1, *range(850, 1000, 3), 500_000]:
        response = caller.send("/accept", "[" * depth + "]" * depth)
        assert response.status_code == 400
        assert "deeper than 100 levels" in response.json()["error"]
