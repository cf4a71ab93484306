"""The files of deploy/ that no mail server reads, and the command that writes them all out."""

import json
import os
import re
import subprocess

import pytest

from bayesgate.settings import Settings
from tests.gateway.mail_site import SPAM, Site
from tests.gateway.servers.postfix import postfix
from tests.gateway.servers.running import DEPLOY, deployed, new_home
from tests.harness import BAYESGATE, require_program, run_cli


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


def test_the_command_writes_every_file_and_keeps_an_operators_changes(tmp_path):
    for _ in range(2):
        run_cli("deploy-files", tmp_path)
    assert contents(tmp_path) == contents(DEPLOY)

    changed = tmp_path / "dovecot/report"
    changed.write_text("mine")
    assert str(changed) in run_cli("deploy-files", tmp_path, check=False).stderr
    assert changed.read_text() == "mine"
    assert "cannot write" in run_cli("deploy-files", changed, check=False).stderr
    run_cli("deploy-files", tmp_path, "--force")
    assert contents(tmp_path) == contents(DEPLOY)


def test_every_variable_that_the_files_name_is_a_setting():
    files = [
        *(DEPLOY / "systemd").iterdir(),
        DEPLOY.with_name("Dockerfile"),
        DEPLOY.with_name("docker-compose.yml"),
    ]
    named = {name for path in files for name in re.findall(r"BAYESGATE_(\w+)", path.read_text())}
    assert {name.lower() for name in named - {"NAME"}} <= Settings.model_fields.keys()


@pytest.mark.slow
def test_systemd_accepts_the_unit_and_rates_it_as_hardened(tmp_path):
    analyze, unit = require_program("systemd-analyze"), tmp_path / "bayesgate.service"
    # A flag there would override the operator's settings.
    unit.write_text(
        deployed(
            "systemd/bayesgate.service", {"/opt/bayesgate/bin/bayesgate serve\n": f"{BAYESGATE} serve\n"}
        )
    )
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "bayesgate" not in verified.stderr
    # On its scale to 100, a unit with no hardening has 96.
    subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)


@pytest.mark.slow
def test_the_unit_starts_after_postgresql_and_before_postfix(tmp_path):
    unit = tmp_path / "bayesgate.service"
    unit.write_text(deployed("systemd/bayesgate.service", {"/opt/bayesgate/bin/bayesgate": BAYESGATE}))
    command = [require_program("systemd-analyze"), "verify", unit, "postfix@-.service"]
    dump = subprocess.run(command, env={"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True).stdout
    assert "After: bayesgate.service" in dump.partition("Unit postfix@-.service")[2]
    assert "After: postgresql.service" in dump.partition("Unit bayesgate.service")[2].partition("-> Unit")[0]


@pytest.mark.slow
def test_postfix_reaches_the_socket_in_the_folder_that_the_unit_makes_and_may_write():
    unit, spool = deployed("systemd/bayesgate.service"), "/var/spool/postfix"
    [path] = re.findall(r"MILTER_SOCKET=(.*)", deployed("systemd/bayesgate.default"))
    assert f"ReadWritePaths=-{os.path.dirname(path)}\n" in unit
    [prepare] = re.findall(r"ExecStartPre=\+(.*)", unit.replace("\\\n", "").replace("$$", "$"))
    with postfix(attach="unix:bayesgate/milter.sock") as mta:
        queue = str(mta.inbox.with_name("queue"))
        path, prepare = path.replace(spool, queue), prepare.replace(spool, queue)
        environment = {"BAYESGATE_MILTER_SOCKET": path}
        subprocess.run(prepare.replace("-o bayesgate", "-o root"), shell=True, env=environment, check=True)
        with Site(mta.inbox.with_name("store"), "--no-starter", "--milter-socket", path):
            assert "NOT_ENFORCING" in mta.deliver(SPAM)["X-Bayesgate"]


@pytest.mark.slow
def test_the_wrapper_runs_as_the_services_user_with_its_settings():
    url = "postgresql://me:pa$$word@db/mail?sslmode=require&connect_timeout=5"
    with new_home() as home:
        written = (
            f"BAYESGATE_DATABASE_URL={url}\n; note=1\n BAYESGATE_HOST = '::1' \nBAYESGATE_STORE=\"/srv/a b\""
        )
        (home / "settings").write_text(deployed("systemd/bayesgate.default") + written)
        (home / "mailbox").write_text("private")
        (home / "mailbox").chmod(0o600)
        places = {
            "</etc/default/bayesgate": f"<{home}/settings",
            "--reuid bayesgate --regid bayesgate": "--reuid nobody --regid nogroup",
            "/opt/bayesgate/bin/bayesgate": require_program("/usr/bin/python3"),
        }
        (home / "wrapper").write_text(deployed("systemd/bayesgate", places))
        show = "import json, os, sys\n"
        show += "print(json.dumps([os.getuid(), os.access(sys.argv[1], os.R_OK), dict(os.environ)]))"
        shown = subprocess.check_output(["sh", home / "wrapper", "-c", show, home / "mailbox"])
    user, can_read_mail, given = json.loads(shown)
    assert (user, can_read_mail) == (65534, True)
    names = ("DATABASE_URL", "HOST", "STORE", "MILTER_PORT", "SPAMD_PORT")
    assert [given.get(f"BAYESGATE_{name}") for name in names] == [url, "::1", "/srv/a b", "785", None]
