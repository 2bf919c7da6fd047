"""A database and a folder of files, as a release leaves them after some use and a crash."""

import re
from urllib.parse import urlsplit

from psycopg import sql

from tests.eventail.pictures import BLUE, plain
from tests.support.smtp import MailServer, link_in
from tests.upgrade import answers
from tests.upgrade.answers import Client

STATES = {
    *("scheduled", "waiting", "available", "running"),
    *("retryable", "completed", "failed", "cancelled"),
}
PASSES = {"scheduler", "releaser", "recurring", "rescuer", "cleaner", "sampler"}
PASSWORD = "a long enough password"
BULK_INVITE = {"team": 1, "emails": ["bulk@example.com"]}
CALLER = {"X-Client-Key": "acme"}
IDEMPOTENT = CALLER | {"Idempotency-Key": "order-1"}
EMAIL_RATE = {"EMAIL_RATE_LIMIT": "100/m"}

# Where the crawl starts: the front pages, and the pages that no link of theirs leads to.
ENTRANCES = [
    *("/", "/admin/", "/healthz", "/accounts/password_reset/", "/accounts/password_reset/done/"),
    *(f"/admin/jobs/?range={period}" for period in ("hour", "day", "week")),
    *(f"/admin/jobs/job/?state={state}" for state in STATES),
    "/admin/jobs/job/?q=partner",
]

# The states in which the release's workers are to leave the jobs of `shop.history`.
FATES = {
    "completed": ["completed", "within_rate"],
    "failed": ["failed", "timed_out", "crashed", "unstorable", "too_large"],
    "cancelled": ["cancelled", "stopped"],
    "scheduled": ["scheduled", "snoozed"],
    "retryable": ["retryable", "unknown"],
    "running": ["interrupted", "within_limit"],
    "waiting": ["dependent", "stalled", "over_rate", "over_limit"],
    "available": ["unique"],
}


class UsedSite:
    """Uses a release through its pages, its API and its workers, and remembers what it answered.

    Afterwards no process runs on `deployment`, so tests can copy its database.
    """

    def __init__(self, deployment):
        self.deployment = deployment
        with MailServer() as self._mail, deployment:
            deployment.env |= self._mail.env | EMAIL_RATE
            self._start()
            # Three jobs hold their slots, and the fourth slot runs all the others.
            worker = self._start_worker(slots=4)
            self._use_the_site()
            self._use_the_api()
            self._run_jobs_then_crash(worker)
            self._leave_work_undone()
            self._note_answers()

    def _start(self):
        site = self.deployment
        password = re.search(r"Password: +(\S+)", site.manage("seed"))[1]
        self.jobs = site.call("history.enqueue_all_kinds")
        site.serve()
        self._admin = Client(site)
        self._admin.submit("/accounts/login/", username="admin@example.com", password=password)
        self.cookies = self._admin.cookies.get_dict()

    def _start_worker(self, slots):
        return self.deployment.worker(
            f"--concurrency={slots}", SHOP_LACKS_A_TASK="1", WORKER_RUNTIME_DRAIN_TIMEOUT="PT0.1S"
        )

    def _use_the_site(self):
        site, admin = self.deployment, self._admin
        admin.submit("/profile/", files={"avatar": plain()})
        admin.submit("/sessions/1/", files={"teaser": plain(BLUE)})
        admin.submit("/teams/1/invites/", emails="member@example.com invited@example.com")
        admin.submit("/sessions/1/invites/", emails="host@example.com")
        for address in ("member@example.com", "host@example.com"):
            Client(site).submit(self._link_sent_to(address), name="Guest", password=PASSWORD)
        self.invite_link = self._link_sent_to("invited@example.com")
        self._mail.delivered.clear()
        Client(site).submit("/accounts/password_reset/", email="host@example.com")
        self.reset_link = self._link_sent_to("host@example.com")

    def _link_sent_to(self, address):
        return urlsplit(link_in(self._mail.wait_for(address))).path

    def _use_the_api(self):
        site = self.deployment
        self.api_key = site.manage("jobs", "apikey", "crm").strip()
        self.revoked_key, self.limited_key = (
            self._add_key("former", ""),
            self._add_key("search", "shop.tasks.reindex"),
        )
        self._admin.submit("/admin/jobs/apikey/2/change/", name="former", revoke="on")
        self._api = Client(site, api_key=self.api_key)
        submitted = self._api.post("/api/v1/invites/async", json=BULK_INVITE, headers=IDEMPOTENT)
        self.jobs["submitted"] = submitted.json()["job_id"]
        unique = self._api.post("/api/v1/reindex/async", json=7, headers=CALLER)
        self.jobs["submitted_unique"] = unique.json()["job_id"]
        self._mail.wait_for("bulk@example.com")

    def _add_key(self, name, tasks):
        fields = {"name": name, "tasks": tasks, "csrfmiddlewaretoken": self.cookies["csrftoken"]}
        page = self._admin.post("/admin/jobs/apikey/add/", fields).text
        return re.search(r"jobs_[0-9a-f]{64}", page)[0]

    def _run_jobs_then_crash(self, worker):
        site = self.deployment
        site.wait_until(lambda: self._starts("stopped"))
        self._admin.submit(f"/admin/jobs/job/{self.jobs['stopped']}/act/", action="cancel")
        self._admin.submit(
            "/admin/jobs/job/schedule/", task="shop.tasks.on_leap_days", action="pause"
        )
        site.wait_until(lambda: has_run_every_pass(site))
        site.wait_until(self._has_settled)
        assert worker.stop() == 0, worker.output

        # The shutdown has interrupted the running jobs. The next worker dies while it runs them.
        worker = self._start_worker(slots=2)
        site.wait_until(lambda: self._starts("interrupted") == self._starts("within_limit") == 2)
        worker.kill()
        site.query(
            "UPDATE jobs_worker SET heartbeat_at = heartbeat_at - interval '1 hour',"
            " expires_at = expires_at - interval '1 hour'"
        )

    def _starts(self, name):
        return [entry["job"] for entry in self.deployment.ledger("start")].count(self.jobs[name])

    def _has_settled(self):
        """Whether each job is in the state meant for it, and the site's own have all completed."""
        states = self.deployment.states()
        meant = {self.jobs[name]: state for state, names in FATES.items() for name in names}
        meant[self.jobs["submitted_unique"]] = "available"
        return all(state == meant.get(id, "completed") for id, state in states.items())

    def _leave_work_undone(self):
        """No worker runs any more, so each of these leaves jobs of the site's own tasks."""
        self._admin.submit("/teams/1/invites/", emails="unsent@example.com")
        self._admin.submit("/sessions/2/", files={"teaser": plain()})
        self._api.post("/api/v1/invites/async", json={"team": 1, "emails": ["late@example.com"]})

    def _note_answers(self):
        site = self.deployment
        self.pages = answers.crawl(self._admin, [*ENTRANCES, self.invite_link])
        self.metrics = answers.metrics(self._api)
        self.status_keys = answers.status_keys(site)
        self.polled = self._api.get(f"/api/v1/jobs/{self.jobs['submitted']}", headers=CALLER).json()
        self.results = site.call("history.results")
        self.keys = site.call("history.keys_of_sample_jobs")


def has_run_every_pass(deployment):
    return {name for (name,) in deployment.query("SELECT name FROM jobs_pass")} >= PASSES


def columns_of(deployment):
    """The names of each table's columns."""
    return dict(
        deployment.query(
            "SELECT table_name, array_agg(column_name::text) FROM information_schema.columns"
            " WHERE table_schema = 'public' GROUP BY table_name"
        )
    )


def stored_values(deployment, columns):
    """Every row of these tables, as its table's name and the text of these columns."""
    selects = (
        sql.SQL("SELECT {}, ROW({})::text FROM {}").format(
            table, sql.SQL(", ").join(map(sql.Identifier, names)), sql.Identifier(table)
        )
        for table, names in columns.items()
    )
    return set(deployment.query(sql.SQL(" UNION ALL ").join(selects)))
