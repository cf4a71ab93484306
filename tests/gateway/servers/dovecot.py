"""Dovecot 2.3, and 2.4 in the small Debian 13 that .ci/install-programs makes."""

import imaplib
import os
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import free_port, listens
from tests.gateway.servers.running import DEPLOY, NOBODY, deployed, new_home, running
from tests.harness import FEEDBACK_TOKEN, require_program

_OWN_SYNTAX = {
    "2.3": """\
import_environment = $import_environment DOVECOT_HOSTDOMAIN
mail_location = {driver}:~/mail
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=65534 gid=65534 home={home}/mail/%u allow_all_users=yes
}}
""",
    "2.4": """\
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
import_environment {{
  DOVECOT_HOSTDOMAIN = mx.site.example
}}
mail_driver = {driver}
mail_path = ~/mail
sieve_script personal {{
  path = ~/.dovecot.sieve
}}
passdb static {{
  password = secret
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = 65534
    gid = 65534
    home = {home}/mail/%{{user}}
  }}
}}
""",
}
_COMMON = """\
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
hostname = mx.site.example
postmaster_address = postmaster@site.example
sendmail_path = /bin/false
ssl = no
auth_username_chars =
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
}}
namespace inbox {{
  inbox = yes
{namespace}
}}
"""
_SPECIAL_USES = {"Unwanted": "Junk", "Discarded": "Trash", "Kept": "Archive"}
_RELEASES = {
    "2.3": (Path("/"), "95-bayesgate.conf"),
    "2.4": (Path("/opt/debian-13"), "95-bayesgate-2.4.conf"),
}
# Without it, Dovecot looks up this machine's name.
_ENVIRONMENT = {"DOVECOT_HOSTDOMAIN": "mx.site.example", "PATH": "/usr/sbin:/usr/bin"}


class ImapServer(NamedTuple):
    port: int
    deliver_command: list
    home: Path

    def deliver(self, user, message):
        subprocess.run([*self.deliver_command, user], input=message, check=True, env=_ENVIRONMENT, timeout=60)

    def give_script(self, user, script):
        folder = self.home / "mail" / user
        folder.mkdir()
        os.chown(folder, NOBODY, NOBODY)
        (folder / ".dovecot.sieve").write_text(script)

    @contextmanager
    def session(self, user):
        with imaplib.IMAP4("127.0.0.1", self.port) as imap:
            imap.login(user, "secret")
            yield imap


@contextmanager
def dovecot(release, script, replacements, token, uses=_SPECIAL_USES, namespace="", driver="maildir"):
    """`script` is the file of deploy/dovecot/ to install as `report`. `uses` are folders' special uses."""
    for name, use in uses.items():
        namespace += f'\n  mailbox "{name}" {{\n    auto = create\n    special_use = \\{use}\n  }}'
    (root, settings), port = _RELEASES[release], free_port()
    require_program(str(root / "usr/bin/sievec"))
    with new_home(root / "tmp") as home:
        inside = "/" / home.relative_to(root)

        def command(program):
            return ["chroot", root, program, "-c", inside / "dovecot.conf"]

        rules = shutil.copytree(DEPLOY / "dovecot", home / "bayesgate")
        report = deployed(f"dovecot/{script}", replacements)
        (rules / "report").write_text(report.replace("/etc/dovecot", str(inside)))
        (rules / "password").write_text(f"Password: {token}\n")
        theirs = (_OWN_SYNTAX[release] + _COMMON).format(
            home=inside, port=port, namespace=namespace, driver=driver
        )
        (home / "dovecot.conf").write_text(theirs + deployed(f"dovecot/{settings}", {"/etc/dovecot": inside}))
        subprocess.run([*command("sievec"), inside / "bayesgate"], check=True, env=_ENVIRONMENT)
        with running(home, [*command("dovecot"), "-F"], partial(listens, port), env=_ENVIRONMENT):
            yield ImapServer(port, [*command("/usr/lib/dovecot/dovecot-lda"), "-d"], home)


def dovecot_for(site, release, script="report", **folders):
    """Attached to `site`, whose users log in without their domain."""
    port = {":8000": f":{site.port}"} if script == "report" else {"783": site.spamd_port}
    domain = {"\ndomain=\n": "\ndomain=site.example\n"}
    return dovecot(release, script, port | domain, FEEDBACK_TOKEN, **folders)
