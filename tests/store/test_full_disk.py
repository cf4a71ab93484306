"""On a file system that is really full, the service starts and the operator can still stop it acting."""

import errno
import subprocess

import pytest

from tests.harness import Server, require_program, run_cli
from tests.service.sample_mail import message, scores, teach
from tests.store.released import RELEASE_0_1_0, contents

pytestmark = pytest.mark.slow


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(
        [require_program("mount"), "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder]
    ).returncode:
        pytest.skip("this user may not mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    """As a runaway log does: whatever has come free is taken again."""
    with (disk / "filler").open("ab", buffering=0) as file, pytest.raises(OSError) as failure:
        while True:
            file.write(bytes(1 << 16))
    assert failure.value.errno == errno.ENOSPC


def report_until_refused(server):
    for number in range(100, 3000):
        reply = server.admin.post("/feedback?label=spam", content=message("spam", number))
        if not reply.is_success:
            assert reply.status_code == 503 and "full" in reply.json()["detail"]
            return
    pytest.fail("the disk never filled")


def test_shadow_mode_and_rollback_work_and_a_stopped_service_starts(disk):
    with Server(disk / "store", enforce_after=0) as server:
        teach(server, range(5))
        saved, expected = server.call("POST", "/admin/models")["version"], scores(server)
        teach(server, range(5, 10))
        fill(disk)
        report_until_refused(server)

        assert server.call("PATCH", "/admin/policy", shadow=True)["shadow"]
        fill(disk)
        assert server.call("POST", "/admin/rollback")["model_version"] == saved
        assert scores(server) == expected

        for shadow in (False, True):
            server.stop()
            fill(disk)
            run_cli("models", "policy", "--shadow" if shadow else "--no-shadow", store=server.store)
            fill(disk)
            assert scores(server.start()) == expected
            assert server.call("GET", "/admin/policy")["shadow"] == shadow

        (disk / "filler").unlink()
        teach(server, [11])
        assert scores(server) == scores(server.restart()) != expected


def test_a_node_follows_a_switch_that_it_has_no_room_to_cache(disk, start_server, postgres):
    url = postgres.new_database()
    other = start_server("--no-starter", database_url=url)
    with Server(disk / "store", database_url=url) as node:
        fill(disk)
        teach(other, range(3))
        saved = other.call("POST", "/admin/models")["version"]
        other.call("POST", "/admin/models/v1/activate", force=True)
        other.call("POST", f"/admin/models/{saved}/activate")
        assert scores(node.restart()) == scores(other)


def test_an_upgrade_without_room_for_its_backup_changes_nothing(disk):
    settings = RELEASE_0_1_0.laid_out(disk / "store", None)
    before = contents(**settings)
    (disk / "last").write_bytes(bytes(200_000))
    fill(disk)
    (disk / "last").unlink()
    assert "needs room for a backup" in run_cli("models", "list", check=False, **settings).stderr
    assert contents(**settings) == before
