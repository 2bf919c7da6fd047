import os
import pwd
import tempfile
from pathlib import Path

import pytest
from django.db import connection

from tests.faults.proxy import Proxy
from tests.support.ports import free_port
from tests.support.process import Process
from tests.support.programs import require


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster.port) as proxy:
        yield proxy


@pytest.fixture
def other(cluster, transactional_db):
    """A second connection to the test's database."""
    with cluster.connect(connection.settings_dict["NAME"]) as other:
        yield other


@pytest.fixture
def bouncer(cluster, tmp_path, request):
    """Its address. Two server connections are shared by all, so none stays with one client."""
    program, port = require("pgbouncer"), free_port()
    mode, size = getattr(request, "param", ("transaction", 2))
    nobody = {"user": pwd.getpwnam("nobody").pw_uid} if os.geteuid() == 0 else {}
    with tempfile.NamedTemporaryFile("w", suffix=".ini", dir="/tmp") as config:
        config.write(
            f"[databases]\n* = host={cluster.host} port={cluster.port} user={cluster.user}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\ndefault_pool_size = {size}\n"
            "server_round_robin = 1\n"
        )
        config.flush()
        Path(config.name).chmod(0o644)
        process = Process([program, config.name], tmp_path / "pgbouncer.log", **nobody)
        try:
            process.wait_for("process up")
            yield {"HOST": "127.0.0.1", "PORT": port}
        finally:
            process.kill()
