"""A release's worker and producer at work, while newer code migrates their database."""

import itertools
import re

from tests.upgrade.apps.shop import schema

# Finished jobs are deleted at once, so that the cleaner meets every state of the schema too.
BRISK = {
    "WORKER_CLEANER_COMPLETED_JOB_RETENTION_PERIOD": "PT0.001S",
    "WORKER_CLEANER_CANCELED_JOB_RETENTION_PERIOD": "PT0.001S",
    "WORKER_CLEANER_INTERVAL": "PT0.1S",
    "WORKER_SCHEDULER_INTERVAL": "PT0.1S",
}

# A worker gives up on a lock or a slow statement by design, and tries again.
TIMEOUTS = ("55P03", "57014")


def start_worker(deployment):
    return deployment.worker("--concurrency=2", "--processes=1", **BRISK)


class Traffic:
    """Starts a worker and a producer of a release, and watches for statements of theirs that fail.

    A worker survives most errors, so they are read from PostgreSQL's log and not from its own.
    """

    def __init__(self, old, cluster):
        self._old, self._log = old, cluster.log
        self._log_start = cluster.log.stat().st_size
        self._columns = schema.columns(old.query)
        # This puts the SQLSTATE in the line, which also sets it apart from other databases' errors.
        old.query(f"ALTER DATABASE {old.database_name} SET log_error_verbosity = verbose")
        old.query(f"ALTER DATABASE {old.database_name} SET lc_messages = 'C'")
        self.worker = start_worker(old)
        self.producer = old.start_call("traffic.produce")

    def migrate(self, new, **env):
        """Have `new` migrate, with a whole round of jobs after each step. Returns the faults."""
        self._old.wait_until(lambda: self.rounds(self._old) or self.errors())
        # A migration may catch errors of its own, so they are kept out of the log.
        env["PGOPTIONS"] = "-c log_min_messages=fatal"
        migration = new.start_call("migrating.steps.migrate_step_by_step", **env)
        for step in itertools.count(1):
            new.wait_until(lambda n=step: len(new.ledger("step")) == n or not migration.running)
            is_last = not migration.running
            self.wait_for_a_round(self._old)
            faults = schema.faults(self._columns, new.query) + self.errors()
            if faults or is_last:
                assert faults or migration.wait() == 0, migration.output
                return faults
            new.open_gate(f"step-{step}")

    def rounds(self, deployment):
        return [entry["root"] for entry in deployment.ledger("round")].count(
            str(deployment.version.root)
        )

    def wait_for_a_round(self, deployment):
        """Until its producer has finished the present round and one more, or something fails."""
        target = self.rounds(deployment) + 2
        deployment.wait_until(lambda: self.rounds(deployment) >= target or self.errors())

    def errors(self):
        log = self._log.read_bytes()[self._log_start :].decode(errors="replace")
        found = re.findall(r"ERROR:  ([0-9A-Z]{5}): (.*)", log)
        return sorted(
            {f"a statement failed: {text}" for code, text in found if code not in TIMEOUTS}
        )
