"""python -m tests.faults.soak [--jobs N] [--faults N] [--seed N]"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import django

from tests.faults.soak.plan import FAULTS
from tests.support.postgres import Cluster


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak")
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=len(FAULTS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=FAULTS, help="kinds of fault")
    parser.add_argument("--settings", default="tests.project.settings", help="for the workers")
    parser.add_argument("--folder", help="where the ledger and the logs are kept on failure")
    arguments = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="soak-", dir=arguments.folder))
    with Cluster() as cluster:
        address = {"HOST": cluster.host, "PORT": cluster.port, "USER": cluster.user}
        os.environ["TEST_DATABASE"] = json.dumps(address | {"NAME": "postgres"})
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.project.settings"
        django.setup()
        from tests.faults.soak.run import Soak

        figures, breaches = Soak(cluster, folder, arguments).run()
    print(json.dumps(figures | {"breaches": len(breaches)}, indent=2))
    if breaches:
        sys.exit("\n".join([*breaches[:200], f"The ledger and the workers' logs are in {folder}"]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
