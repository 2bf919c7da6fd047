"""A version's public surface, and what of it another version has lost."""

import re
import tomllib

import yaml

from tests.upgrade import public
from tests.upgrade.answers import key_paths
from tests.upgrade.apps.shop.signatures import incompatibilities

TOPICS = [
    *("python", "task options", "options", "variables", "commands", "routes", "permissions"),
    *("helm values", "build arguments", "package", "compose"),
]


def documented_settings(version):
    """The backend's options and the environment variables in the tables of its manual."""
    text = (version.root / "docs/configuration.md").read_text()
    options, variables = [], []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        for row in table.splitlines():
            first, *_, last = (re.findall(r"`([A-Z][A-Z0-9_]+)`", cell) for cell in _cells(row))
            if table.startswith("| Option |"):
                options += first
                variables += last[:1]
            elif table.startswith("| Variable |"):
                variables += first
    return options, variables


def _cells(row):
    return row.strip("|").split("|")


def describe(deployment, options):
    """The answers of a deployment's code and files, by topic."""
    questions = {
        "python_names": public.PYTHON_NAMES,
        "task_options": public.TASK_OPTIONS,
        "options": options,
        "base_variables": public.BASE_VARIABLES,
        "variables": public.VARIABLES,
        "command_lines": public.COMMAND_LINES,
    }
    return deployment.call("surface.describe", questions) | _files(deployment.version.root)


def _files(root):
    def read(path):
        return (root / path).read_text()

    project = tomllib.loads(read("pyproject.toml"))["project"]
    return {
        "helm values": list(key_paths(yaml.safe_load(read("deploy/helm/eventail/values.yaml")))),
        "build arguments": re.findall(r"^ARG (\w+)", read("Dockerfile"), re.MULTILINE),
        "package": [
            f"is named {project['name']}",
            *(f"has the extra {name}" for name in project["optional-dependencies"]),
            *(f"installs the command {name}" for name in project["scripts"]),
        ],
        "compose": [
            f"{path} has the service {name}"
            for path in ("deploy/compose.yml", "deploy/examples/compose.override.yml")
            for name in yaml.load(read(path), yaml.BaseLoader)["services"]
        ],
    }


def losses(topic, old, new):
    """What the surface `old` has under this topic, and the surface `new` does not."""
    if topic != "python":
        return sorted(set(old[topic]) - set(new[topic]))
    lost = []
    for name, was in old[topic].items():
        if (now := new[topic].get(name)) is None:
            lost.append(f"{name} is gone")
            continue
        faults = incompatibilities(was["parameters"], now["parameters"])
        faults += [f"is no longer a {base}" for base in was["bases"] if base not in now["bases"]]
        lost += [f"{name} {fault}" for fault in faults]
    return lost
