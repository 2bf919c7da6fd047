"""Today's code offers all that a release's manual describes.

Both versions are asked the same questions. Pages, form fields, metrics and JSON keys need a site
with data, and are compared in test_database.py.
"""

import re
import shutil

import pytest

from tests.upgrade import public, surface
from tests.upgrade.apps.shop.signatures import incompatibilities, parameters_of
from tests.upgrade.deployment import Deployment
from tests.upgrade.releases import RELEASES, TODAY, Version, check_out

# One edit of the first release for each topic: the file, the old text, the new text, and the loss.
BREAKAGES = {
    "python": ("jobs/control.py", "def retry(id:", "def retry(job:", "jobs.retry"),
    "task options": ("jobs/task_options.py", '"aliases": _paths,', "", "aliases"),
    "options": ("jobs/options.py", "keep_failed:", "keep_discarded:", "KEEP_FAILED"),
    "variables": ("eventail/settings/web.py", '"CORS_ORIGIN"', '"ORIGIN"', "CORS_ORIGIN"),
    "commands": ("jobs/management/commands/runworker.py", '"--burst"', '"--batch"', "--burst"),
    "routes": ("jobs/urls.py", '"metrics",', '"prometheus",', "/api/v1/metrics"),
    "permissions": ("jobs/models/job.py", '"view_secrets"', '"unmask"', "jobs.view_secrets"),
    "helm values": ("deploy/helm/eventail/values.yaml", "  bucket:", "  name:", "s3.bucket"),
    "build arguments": ("Dockerfile", "ARG EXTRAS", "ARG FEATURES", "EXTRAS"),
    "package": ("pyproject.toml", "heic =", "heif =", "heic"),
    "compose": ("deploy/compose.yml", "  site:", "  web:", "service site"),
}


@pytest.fixture(scope="module")
def ask(cluster, tmp_path_factory):
    """Asks a version about all that `release` documents. No question reads the database."""

    def ask(version, release):
        deployment = Deployment(version, tmp_path_factory.mktemp("surface"), cluster.url())
        options, _ = surface.documented_settings(release)
        return surface.describe(deployment, [*options, "NO_SUCH_OPTION"])

    return ask


@pytest.fixture(scope="module")
def old(ask, release):
    return ask(release, release)


@pytest.fixture(scope="module")
def new(ask, release):
    return ask(TODAY, release)


@pytest.mark.parametrize("topic", surface.TOPICS)
def test_today_has_all_that_the_release_had(topic, old, new):
    assert old[topic]
    assert surface.losses(topic, old, new) == []


def test_the_questions_cover_every_option_and_variable_in_the_manual(release, old):
    options, variables = surface.documented_settings(release)
    assert "KEEP_FAILED" in options
    assert {statement.split()[0] for statement in old["options"]} == set(options)
    # The worker reads this one for itself, which test_database.py sees it do.
    variables.remove("JOBS_ALIVE_FILE")
    assert "S3_CLIENT_REGION" in variables
    assert set(variables) - {statement.split("=")[0] for statement in old["variables"]} == set()


def test_the_questions_cover_every_name_and_flag_in_the_manual(release, old):
    pages = [release.root / "README.md", *release.root.glob("docs/*.md")]
    text = "\n".join(page.read_text() for page in pages)
    imports = re.findall(r"^from (jobs[\w.]*) import ([\w, ]*\w)", text, re.MULTILINE)
    names = {f"{module}.{name}" for module, listed in imports for name in listed.split(", ")}
    assert "jobs.gunicorn.on_exit" in names
    assert names - old["python"].keys() == set()

    usages = re.findall(r"(?:runworker|manage\.py jobs)[^`\n]*", text)
    flags = set(re.findall(r"--[a-z-]+", " ".join(usages)))
    assert "--reload" in flags
    assert flags - set(" ".join(old["commands"]).split()) == set()


def test_today_answers_every_question(new):
    """A question with a typing error would be answered by no version, and so compare nothing."""
    assert list(new["python"]) == public.PYTHON_NAMES
    assert len(new["task options"]) == len(public.TASK_OPTIONS)
    assert len(new["commands"]) == len(public.COMMAND_LINES)


@pytest.mark.slow
def test_a_breaking_change_is_found_under_each_topic(ask, releases_folder, tmp_path):
    first = check_out(next(iter(RELEASES)), releases_folder)
    broken = Version("broken", shutil.copytree(first.root, tmp_path.resolve() / "broken"))
    for path, before, after, _ in BREAKAGES.values():
        file = broken.root / path
        file.write_text(file.read_text().replace(before, after))
    old, new = ask(first, first), ask(broken, first)
    for topic in surface.TOPICS:
        lost = surface.losses(topic, old, new)
        assert lost, topic
        assert all(BREAKAGES[topic][3] in statement for statement in lost), lost


def signature(parameters):
    return parameters_of(eval(f"lambda {parameters}: None"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("queue", "queue=None, *, task=None"),
        ("a, /", "b"),
        ("a, *, b=1", "a, b=1, c=2"),
        ("*jobs, always=False", "*upstream, always=False, **more"),
    ],
)
def test_a_signature_may_grow(old, new):
    assert incompatibilities(signature(old), signature(new)) == []


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("a, b", "a", "no longer takes b"),
        ("a, b", "b, a", "no longer takes a"),
        ("a", "b", "no longer takes a"),
        ("a", "a, /", "no longer takes a"),
        ("a", "*, a", "no longer takes a"),
        ("*, a=1", "*, b=1", "no longer takes a"),
        ("**options", "", "no longer takes options"),
        ("a=1", "a", "default of a"),
        ("a=1", "a=2", "default of a"),
        ("a", "a, *, b", "now requires b"),
        ("*args", "a=1, *args", "argument for a"),
    ],
)
def test_a_signature_that_breaks_a_call_is_found(old, new, fault):
    assert fault in incompatibilities(signature(old), signature(new))[0]
