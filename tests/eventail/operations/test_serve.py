"""`serve` as a real process."""

import json
import os
import re
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.ports import free_port
from tests.support.postgres import Cluster
from tests.support.process import wait_until_gone
from tests.support.site import Site, get
from tests.support.waiting import wait_until
from tests.support.workers import LEADS, leads

APP = "https://app.example.com"
SECURE = {"Host": "events.example.com", "X-Forwarded-Proto": "https"}
PRODUCTION = {
    "FRONTEND_BASE_URL": "https://events.example.com",
    "SECRET_KEY": secrets.token_hex(32),
    "CORS_ORIGIN": APP,
    "LOG_FORMAT": "json",
    "POSTGRES_POOL_SIZE": "2",
    "WORKER_DISABLE_BUILT_IN": "True",
}
CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND backend_type = 'client backend'
"""
SIGNED_OUT = {"Cookie": f"sessionid={'a' * 32}"}  # Looking the session up takes a connection.


@pytest.fixture(scope="module")
def production(site_factory):
    with site_factory() as site:
        site.env |= PRODUCTION
        site.server = site.serve()
        yield site


def test_production_settings_pass_the_deployment_checks(production):
    assert "no issues" in production.manage("check", "--deploy", "--fail-level=WARNING")


def test_only_probes_are_answered_on_another_host_or_plain_http(production):
    assert get(production.port, "/healthz").status == 200
    assert get(production.port, "/admin/login/").status == 400
    redirect = get(production.port, "/admin/login/", {"Host": "events.example.com"})
    assert redirect.headers["Location"] == "https://events.example.com/admin/login/"
    assert "Secure" in get(production.port, "/admin/login/", SECURE).headers["Set-Cookie"]


def test_static_files_are_served(production):
    response = get(production.port, "/static/admin/css/base.css", SECURE)
    assert response.status == 200
    assert response.headers["Content-Type"].startswith("text/css")


def test_only_the_named_origin_may_call_and_only_the_api(production):
    def allowed(path, origin):
        response = get(production.port, path, SECURE | {"Origin": origin})
        return response.headers["Access-Control-Allow-Origin"]

    assert allowed("/api/v1/metrics", APP) == APP
    assert allowed("/api/v1/metrics", "https://other.example.com") is None
    assert allowed("/admin/login/", APP) is None


def test_each_web_process_keeps_a_pool_within_its_size(production):
    def visit(_):
        return get(production.port, "/admin/", SECURE | SIGNED_OUT).status

    with ThreadPoolExecutor(12) as threads:
        assert set(threads.map(visit, range(60))) == {302}
    assert 1 <= production.query(CONNECTIONS)[0][0] <= 2 * 2


def test_every_log_line_is_json(production):
    get(production.port, "/nowhere", SECURE)
    production.server.wait_for("/nowhere")
    lines = [json.loads(line) for line in production.server.output.splitlines()]
    assert {"gunicorn.error", "django.request"} <= {line["logger"] for line in lines}
    assert all({"timestamp", "level", "message"} <= set(line) for line in lines)


def test_the_built_in_worker_can_be_turned_off(production):
    assert "turned off" in production.server.output
    assert not any("runworker" in each.cmdline() for each in production.server.descendants())


def test_an_env_file_from_windows_is_read_and_the_environment_wins(site):
    text = 'JOB_PERSISTENCE_ENABLED="False"\r\nPORT=banana\r\n'
    (site.folder / ".env").write_bytes(text.encode("utf-8-sig"))
    result = site.run("check")
    assert result.returncode == 0
    assert "jobs are always durable" in result.stderr


@pytest.mark.parametrize(
    ("name", "value"), [("WORKER_RESCUER_INTERVAL", "30"), ("POSTGRES_POOL_SIZE", "2")]
)
def test_a_bad_value_stops_start_up_in_one_line(site, name, value):
    result = site.run("serve", **{name: value})
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"for example {name}=" in line


def test_three_replicas_migrate_once_all_serve_and_one_leads(site_factory):
    with site_factory(migrated=False) as site:
        ports = [free_port() for _ in range(3)]
        replicas = [site.start("serve", PORT=str(port)) for port in ports]
        for replica, port in zip(replicas, ports, strict=True):
            replica.wait_until(lambda port=port: get(port, "/healthz"), timeout=120)
            assert get(port, "/admin/", SIGNED_OUT).status == 302

        assert sum("Applying" in replica.output for replica in replicas) == 1
        repeated = "SELECT app, name FROM django_migrations GROUP BY 1, 2 HAVING count(*) > 1"
        assert site.query(repeated) == []
        wait_until(lambda: site.query("SELECT count(*) FROM jobs_worker") == [(3,)], timeout=60)
        wait_until(lambda: sorted(map(leads, replicas)) == [0, 0, 1])
        assert [replica.stop() for replica in replicas] == [0, 0, 0]
        assert not any("Traceback" in replica.output for replica in replicas)


@pytest.mark.slow
def test_the_site_waits_for_its_database_and_recovers_from_an_outage(tmp_path):
    with Cluster() as cluster, Site(tmp_path, cluster.url()) as site:
        cluster.stop()
        alive = tmp_path / "alive"
        worker = site.worker(JOBS_ALIVE_FILE=str(alive))
        server = site.start("serve", WORKER_DISABLE_BUILT_IN="true")
        server.wait_for("Waiting for the database")
        worker.wait_until(alive.exists)
        cluster.start()
        server.wait_until(lambda: get(site.port, "/healthz"))
        assert get(site.port, "/admin/", SIGNED_OUT).status == 302

        cluster.stop("immediate")
        alive.unlink()
        worker.wait_until(alive.exists)
        assert get(site.port, "/healthz").status == 200
        cluster.start()
        assert get(site.port, "/admin/", SIGNED_OUT).status == 302


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_behind_not_even_the_embedded_server(tmp_path):
    with Site(tmp_path) as site:
        server = site.serve()
        server.wait_for(LEADS)
        family = server.descendants()
        os.killpg(server.pid, signal.SIGINT)
        assert server.wait() == 0
        assert not (site.data_dir / "postgres/data/postmaster.pid").exists()
        wait_until_gone(family)
        assert not re.search("Traceback|SIGKILL", server.output)


def serve_with_one_ready_web_process(site):
    """Return the server and a web process that has answered a request, so it has booted."""
    server = site.serve(WORKER_DISABLE_BUILT_IN="true")
    web, other = server.wait_until(lambda: len(family := server.descendants()) == 2 and family)
    other.suspend()
    try:
        assert get(site.port, "/healthz").status == 200
    finally:
        other.resume()
    return server, web


def test_a_web_process_that_gets_both_signals_of_a_ctrl_c_at_once_leaves_quietly(site):
    """On a busy machine, the master's SIGQUIT arrives before the terminal's SIGINT is handled."""
    server, web = serve_with_one_ready_web_process(site)
    web.suspend()
    wait_until(lambda: web.status() == psutil.STATUS_STOPPED)
    web.send_signal(signal.SIGINT)
    web.send_signal(signal.SIGQUIT)
    web.resume()
    wait_until_gone([web])
    assert not re.search("Traceback|ERROR|CRITICAL", server.output)


def test_a_web_process_that_is_told_again_to_quit_leaves_quietly(site):
    """The terminal's quit key reaches it twice: from the terminal, and from its master."""
    server, web = serve_with_one_ready_web_process(site)
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: web.send_signal(signal.SIGQUIT), timeout=60)  # until it is gone
    assert not re.search("Traceback|ERROR|CRITICAL", server.output)
