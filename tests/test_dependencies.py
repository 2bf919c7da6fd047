"""pyproject.toml declares every package that the source imports.

A package that arrives only as another's dependency has no lowest version of ours, and is gone on
the day that the other stops needing it.
"""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# The source imports annotationlib only on Python 3.14 and later, which have it.
STANDARD_LIBRARY = sys.stdlib_module_names | {"annotationlib"}

# These modules work without the package, or are loaded only for its sake. An extra must declare it.
OPTIONAL = {
    "gunicorn": ("jobs/gunicorn.py",),
    "opentelemetry": ("jobs/contrib/otel.py",),
    "pillow_heif": ("eventail/files/images.py",),
    "sentry_sdk": ("jobs/contrib/sentry/", "eventail/settings/sentry.py"),
}


def declared(*extras):
    lists = [PROJECT["dependencies"], *(PROJECT["optional-dependencies"][name] for name in extras)]
    return {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}


def imports(node):
    """The top-level names that the code imports when it runs, even inside a function."""
    match node:
        case ast.Import(names=names):
            return {alias.name.partition(".")[0] for alias in names}
        case ast.ImportFrom(module=module, level=0):
            return {module.partition(".")[0]}
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=children):
            pass
        case _:
            children = ast.iter_child_nodes(node)
    return {name for child in children for name in imports(child)}


@pytest.mark.parametrize(("package", "extras"), [("jobs", []), ("eventail", ["server"])])
def test_every_third_party_import_is_declared(package, extras):
    providers = packages_distributions()
    required, optional = declared(*extras), declared(*PROJECT["optional-dependencies"])
    seen, undeclared = set(), []
    for path in sorted((ROOT / package).rglob("*.py")):
        file = str(path.relative_to(ROOT))
        for name in imports(ast.parse(path.read_bytes())) - {"jobs", package}:
            seen.add(name)
            allowed = optional if file.startswith(OPTIONAL.get(name, ())) else required
            distributions = map(canonicalize_name, providers.get(name, []))
            if name not in STANDARD_LIBRARY and allowed.isdisjoint(distributions):
                undeclared.append(f"{file} imports {name}")
    assert {"django", "psycopg"} <= seen
    assert undeclared == []
