"""One version of the project, running as real processes."""

import json
import shutil
import uuid
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from tests.support.site import Site
from tests.support.waiting import wait_until

APPS = Path(__file__).parent / "apps"


class Deployment(Site):
    """The site and the `shop` app, on the code of one version.

    It owns the processes that it starts. Two deployments that are given the same database and the
    same `data_dir` share their jobs, their files and their tasks' ledger, as in a rolling deploy.
    """

    def __init__(self, version, folder, database_url, data_dir=None):
        folder.mkdir(exist_ok=True)
        super().__init__(folder, database_url)
        self.version = version
        self.data_dir = data_dir or self.data_dir
        self.data_dir.mkdir(exist_ok=True)
        self.env |= {
            "PYTHONPATH": f"{version.root}:{APPS}",
            "EXPECTED_ROOT": str(version.root),
            "DJANGO_SETTINGS_MODULE": "shop.settings",
            "DATA_DIR": str(self.data_dir),
            "WORKER_DISABLE_BUILT_IN": "true",
            # No worker goes stale because the machine is busy. A test that kills one ages its row.
            "JOB_HEARTBEAT_STALE_AFTER_SECONDS": "600",
        }

    @classmethod
    def migrated(cls, version, folder, cluster):
        """A deployment on a new database that its own version has migrated."""
        deployment = cls(version, folder, cluster.create_database(_new_name()))
        deployment.manage("migrate")
        return deployment

    @property
    def database_name(self):
        return conninfo_to_dict(self.database_url)["dbname"]

    def copy(self, version, folder, cluster):
        """A deployment of `version` on copies of this one's database and files."""
        url = cluster.create_database(_new_name(), template=self.database_name)
        shutil.copytree(self.data_dir, folder / "data")
        return Deployment(version, folder, url)

    def beside(self, version, folder):
        """A deployment of `version` on this one's own database and files."""
        return Deployment(version, folder, self.database_url, self.data_dir)

    def call(self, function, *arguments, **env):
        """Call a function of `shop`, such as "history.results", and return its JSON value."""
        output = self.manage("call", function, json.dumps(arguments), **env)
        return json.loads(output.splitlines()[-1])

    def start_call(self, function, *arguments, **env):
        return self.start("call", function, json.dumps(arguments), **env)

    def open_gate(self, name):
        (self.data_dir / f"gate-{name}").touch()

    def ledger(self, event):
        """What the tasks and the producers have noted, in the order in which they noted it."""
        return [entry for entry in self.whole_ledger() if entry["event"] == event]

    def whole_ledger(self):
        path = self.data_dir / "ledger"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def states(self):
        """Each job's state, by its id."""
        return dict(self.query("SELECT id::text, state FROM jobs_job"))

    def wait_until(self, condition):
        """Like `wait_until`, but a failure shows the unfinished jobs and the processes' logs."""

        def details():
            unfinished = self.query(
                "SELECT task, state, count(*) FROM jobs_job WHERE finished_at IS NULL GROUP BY 1, 2"
            )
            logs = (f"--- {process.log}\n{process.output[-3000:]}" for process in self.processes)
            return "\n".join([f"unfinished: {unfinished}", *logs])

        return wait_until(condition, 90, interval=0.1, message=details)


def _new_name():
    return f"upgrade_{uuid.uuid4().hex}"
