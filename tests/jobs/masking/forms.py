"""The forms in which a name and its value can stand. Each is a function of the two."""

import json
import shlex
from pprint import pformat
from subprocess import CalledProcessError
from urllib.parse import quote, urlencode

SECRET_NAMES = [
    "password", "pass", "pin", "otp", "jwt", "password1", "secret_value", "X-Api-Key", "apiKey",
    "DB_PASS", "db.pwd", "tokens", "auth", "sentry_dsn", "Set-Cookie", "awsSecretAccessKey",
    "userpwd",
]  # fmt: skip
OTHER_NAMES = ["passed", "compass", "shipping", "author", "keyboard", "spin", "user_id", "bypass"]

STRUCTURES = {
    "key": lambda name, value: {"a": [{name: value}]},
    "pair": lambda name, value: [["Accept", "json"], [name, value]],
    "name and value": lambda name, value: {"name": name, "value": value},
    "value and name": lambda name, value: [{"Value": value, "type": 1, "Name": name}],
    "key and value": lambda name, value: {"ParameterKey": name, "ParameterValue": value},
    "command": lambda name, value: ["pg_dump", f"--{name}", value, "--verbose"],
    "short command": lambda name, value: [f"-{name}", value],
}

WRITERS = {
    "repr": repr,
    "JSON": json.dumps,
    "compact JSON": lambda data: json.dumps(data, separators=(",", ":")),
    "indented JSON": lambda data: json.dumps(data, indent=2),
    "pprint": lambda data: pformat(data, width=60),
    "JSON in JSON": lambda data: json.dumps({"body": json.dumps(data)}),
    "JSON in JSON in JSON": lambda data: json.dumps([json.dumps({"body": json.dumps(data)})]),
    "JSON in bytes": lambda data: repr(json.dumps(data).encode()),
}

TEXTS = {
    "assignment": lambda name, value: f"with {name}={value}",
    "setting": lambda name, value: f"[db]\n{name}   = {value}\nport = 1",
    "header": lambda name, value: f"Host: a\r\n{name}: {value}\r\nAccept: b",
    "escaped header": lambda name, value: repr(f"Host: a\r\n{name}: {value}\r\nAccept: b"),
    "YAML": lambda name, value: f"{name}:\n  - {value}\nport: 1",
    "YAML object": lambda name, value: f"- name: {name}\n  value: {value}\n- name: port",
    "query": lambda name, value: f"GET /a?{urlencode({'page': 2, name: value, 'n': 1})} failed",
    "form": lambda name, value: urlencode({f"user[{name}]": value}),
    "query in a query": lambda name, value: f"?next={quote('/a?' + urlencode({name: value}))}",
    "object": lambda name, value: f"Login(user='ada', {name}={value!r})",
    "named object": lambda name, value: f"Header(value={value!r}, name={name!r})",
    "tuples": lambda name, value: repr([(name.encode(), value.encode())]),
    "subscript": lambda name, value: f"env[{name!r}] = {value!r}",
    "element": lambda name, value: f"<login><{name}>{value}</{name}></login>",
    "shell": lambda name, value: shlex.join(["pg_dump", f"--{name}", value, "--verbose"]),
    "shell with =": lambda name, value: shlex.join(["pg_dump", f"--{name}={value}", "--verbose"]),
    "process": lambda name, value: str(CalledProcessError(1, ["pg_dump", f"--{name}", value])),
    "process with =": lambda name, value: str(CalledProcessError(1, ["a", f"--{name}={value}"])),
    "shell process": lambda name, value: str(CalledProcessError(1, f"pg_dump --{name} {value}")),
} | {
    f"{structure} as {writer}": lambda name, value, build=build, write=write: write(
        build(name, value)
    )
    for structure, build in STRUCTURES.items()
    for writer, write in WRITERS.items()
}

FORMS = STRUCTURES | TEXTS
