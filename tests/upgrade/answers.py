"""What a running site answers: its pages and their forms, its metrics and its JSON.

Most answers are sets of short statements, so that "today still says all that the release said" is
a difference of two sets, and a failure lists what has gone.
"""

import json
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urljoin, urlsplit

import requests
from prometheus_client.parser import text_string_to_metric_families


class Client(requests.Session):
    """A browser or an API client of one deployment."""

    def __init__(self, deployment, cookies=None, api_key=None):
        super().__init__()
        self.url, self.trust_env = deployment.url, False
        self.headers["Connection"] = "close"  # The server may close an idle one just as it is used.
        self.headers["X-API-Key"] = api_key
        self.cookies.update(cookies or {})

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **options)

    def submit(self, path, files=None, **fields):
        """Post a form that must be accepted, and return the path to which that leads."""
        if "csrftoken" not in self.cookies:
            self.get("/accounts/login/")
        fields["csrfmiddlewaretoken"] = self.cookies["csrftoken"]
        response = self.post(path, fields, files=files, allow_redirects=False)
        assert response.status_code == 302, response.text
        assert not response.headers["Location"].startswith("/accounts/login/")
        return response.headers["Location"]


class Page(HTMLParser):
    """The links, the images and the form fields of one page."""

    def __init__(self, path, html):
        super().__init__()
        self.path, self.action = path, None
        self.links, self.fields = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if tag in ("a", "img"):
            link = urlsplit(urljoin(self.path, attributes.get("href") or attributes.get("src")))
            if not link.scheme and not link.netloc and not link.path.startswith("/static/"):
                self.links.add(link._replace(fragment="").geturl())
        elif tag == "form":
            self.action = attributes.get("action")
        elif tag in ("input", "select", "textarea", "button") and "name" in attributes:
            target = urlsplit(urljoin(self.path, attributes.get("formaction") or self.action)).path
            value = f"={attributes.get('value', '')}" if tag == "button" else ""
            self.fields.add(f"{target} takes {attributes['name']}{value}")


@dataclass
class Crawl:
    """The status of each page that links lead to, and the form fields on all of them."""

    statuses: dict
    fields: set


def crawl(client, paths):
    """Open `paths`, and all that they link to.

    Filters and orderings combine without end, so of the links to one path with the same query
    parameters only the first is followed, and none is followed from a page that has a query.
    """
    found = Crawl({}, set())
    pending = sorted(paths)
    seen = set(map(_kind_of, pending))
    for path in pending:  # The list grows as links are found.
        response = client.get(path)
        was_turned_away = response.history and urlsplit(response.url).path.endswith("/login/")
        found.statuses[path] = 302 if was_turned_away else response.status_code
        if response.headers["Content-Type"].startswith("text/html"):
            page = Page(path, response.text)
            found.fields |= page.fields
            for link in sorted(page.links) if "?" not in path else ():
                if _kind_of(link) not in seen:
                    seen.add(_kind_of(link))
                    pending.append(link)
    return found


def _kind_of(link):
    parts = urlsplit(link)
    return parts.path, frozenset(name for name, _ in parse_qsl(parts.query))


def metrics(client):
    response = client.get("/api/v1/metrics")
    assert response.status_code == 200, response.text
    statements = set()
    for family in text_string_to_metric_families(response.text):
        for sample in family.samples:
            statements.add(f"{sample.name} is a {family.type}")
            statements |= {f"{sample.name} has {k}={v}" for k, v in sample.labels.items()}
            if family.type == "counter":
                statements.add(f"{sample.name} {sample.labels} has reached {sample.value}")
    return statements


def status_keys(deployment):
    return set(key_paths(json.loads(deployment.manage("jobs", "status", "--json"))))


def key_paths(value, prefix=""):
    """The dotted path of every key in a JSON value. The items of a list share their paths."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            yield from key_paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, prefix)
