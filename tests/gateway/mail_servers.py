"""Run real mail servers with the files of deploy/, changed only in their ports and paths.

Each listens on loopback alone, looks nothing up in DNS, and has no way to deliver mail outward.
"""

import email
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks.processes import free_port, listens
from tests.harness import eventually, require_program

DEPLOY = Path(__file__).parents[2] / "deploy"
UNPACKED = Path("/opt/mail-programs/usr")  # by .ci/install-programs
NOBODY = 65534


def deployed(name, replacements=None):
    text = (DEPLOY / name).read_text()
    for old, new in (replacements or {}).items():
        assert old in text, f"deploy/{name} no longer holds {old}"
        text = text.replace(old, str(new))
    return text


class MailServer(NamedTuple):
    port: int
    inbox: Path

    def send(self, message):
        """Hand a message over with swaks. The milter skips mail from 127.0.0.1, hence the other address."""
        command = [
            *(require_program("swaks"), "--server", f"127.0.0.1:{self.port}", "--suppress-data"),
            *("--local-interface", "127.0.0.2", "--ehlo", "sender.example", "--data", "-"),
            *("--from", "sender@sender.example", "--to", "nobody@site.example"),
        ]
        return subprocess.run(command, input=message, capture_output=True, timeout=60)

    def deliver(self, message):
        """Send a message, and return it as it arrived in the mailbox."""
        sent = self.send(message)
        assert sent.returncode == 0, sent.stdout
        [path] = eventually(lambda: list(self.inbox.glob("new/*")))
        arrived = email.message_from_bytes(path.read_bytes())
        path.unlink()
        return arrived


@contextmanager
def _home():
    """A folder that the servers' own users can enter, which pytest's folders are not."""
    if os.geteuid() != 0:
        pytest.skip("mail servers have to be started by root")
    with tempfile.TemporaryDirectory(prefix="bayesgate-") as name:
        home = Path(name)
        home.chmod(0o755)
        (home / "mail").mkdir()
        os.chown(home / "mail", NOBODY, NOBODY)
        try:
            yield home
        finally:
            for log in home.glob("*log"):
                print(log.read_text(errors="replace"))  # pytest shows it after a failure


@contextmanager
def _running(home, command, ready, stop=signal.SIGTERM, **options):
    with (home / "output.log").open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
    try:
        eventually(lambda: process.poll() is not None or ready(), 60)
        assert process.poll() is None, (home / "output.log").read_text()
        yield
    finally:
        # Until the process is reaped, its id cannot name anybody else's group.
        if process.returncode is None:
            os.killpg(process.pid, stop)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise


_POSTFIX_MAIN = """\
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
maillog_file = {home}/maillog
maillog_file_prefixes = {home}
myhostname = mx.site.example
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
mydestination =
alias_maps =
default_transport = error
relay_transport = error
virtual_mailbox_domains = site.example
virtual_mailbox_base = {home}
virtual_mailbox_maps = static:mail/
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
"""
_POSTFIX_QUEUES = "active bounce corrupt defer deferred hold incoming pid private public trace"
_POSTFIX_MASTER = """\
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
error unix - - n - - error
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
"""


@contextmanager
def postfix(spamd_port):
    master, milter = require_program("/usr/lib/postfix/sbin/master"), require_program("spamass-milter")
    port = free_port()
    with _home() as home:
        (home / "etc").mkdir()
        (home / "etc/main.cf").write_text(_POSTFIX_MAIN.format(home=home) + deployed("postfix/main.cf"))
        (home / "etc/master.cf").write_text(_POSTFIX_MASTER.format(port=port))
        for written in (home / "etc").iterdir():
            os.utime(written, (0, 0))  # Postfix waits for a file that has only just changed
        for folder in ("data", *(f"queue/{name}" for name in _POSTFIX_QUEUES.split())):
            (home / folder).mkdir(parents=True)
            shutil.chown(home / folder, "postfix")
        milter_socket = home / "queue/spamass/spamass.sock"
        milter_socket.parent.mkdir()
        shutil.chown(milter_socket.parent, "spamass-milter")

        defaults = deployed("postfix/spamass-milter", {"-p 783": f"-p {spamd_port}"})
        [assignment] = shlex.split(defaults, comments=True)
        milter_command = [milter, "-p", milter_socket, *assignment.removeprefix("OPTIONS=").split()]
        with (
            # libmilter looks for other signals only every five seconds.
            _running(
                home, milter_command, milter_socket.exists, signal.SIGKILL, user="spamass-milter", umask=0
            ),
            _running(home, [master, "-c", home / "etc"], partial(listens, port)),
        ):
            yield MailServer(port, home / "mail")


_EXIM = """\
exim_path = {program}
exim_user = 65534
exim_group = 65534
deliver_drop_privilege = true
keep_environment =
spool_directory = {home}/mail/spool
log_file_path = {home}/mail/%slog
pid_file_path = {home}/mail/exim.pid
primary_hostname = mx.site.example
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
host_lookup =
tls_advertise_hosts =
acl_smtp_rcpt = accept
acl_smtp_data = check_data

begin acl
check_data:
  .include CHECK_DATA_LOCAL_ACL_FILE
  accept

begin routers
everyone:
  driver = accept
  transport = inbox

begin transports
inbox:
  driver = appendfile
  directory = {home}/mail
  maildir_format
"""


@contextmanager
def exim(spamd_address):
    program, port = require_program(f"{UNPACKED}/sbin/exim4"), free_port()
    with _home() as home:
        (home / "bayesgate.acl").write_text(deployed("exim/bayesgate.acl"))
        ours = deployed("exim/main.conf", {"127.0.0.1 783": spamd_address, "= /etc/exim4": f"= {home}"})
        (home / "exim.conf").write_text(ours + _EXIM.format(program=program, home=home, port=port))
        (home / "mainlog").symlink_to(home / "mail/mainlog")
        with _running(home, [program, "-C", home / "exim.conf", "-bdf"], partial(listens, port)):
            yield MailServer(port, home / "mail")


_DOVECOT = """\
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/dovecot.log
protocols = imap
import_environment = $import_environment DOVECOT_HOSTDOMAIN
listen = 127.0.0.1
hostname = mx.site.example
postmaster_address = postmaster@site.example
sendmail_path = /bin/false
ssl = no
auth_username_chars =
mail_location = maildir:~/Maildir
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid=65534 gid=65534 home={home}/mail/%u allow_all_users=yes
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Trash {{
    auto = create
    special_use = \\Trash
  }}
  mailbox Bin {{
    auto = create
    special_use = \\Trash
  }}
}}
"""
# Without it, Dovecot looks up this machine's name.
_DOVECOT_ENVIRONMENT = {"DOVECOT_HOSTDOMAIN": "mx.site.example"}


class ImapServer(NamedTuple):
    port: int
    configuration: Path

    def deliver(self, user, message):
        command = ["/usr/lib/dovecot/dovecot-lda", "-c", self.configuration, "-d", user]
        subprocess.run(command, input=message, check=True, env=_DOVECOT_ENVIRONMENT, timeout=60)


@contextmanager
def dovecot(script, replacements, token):
    """`script` is the file of deploy/dovecot/ to install as `report`."""
    program, sievec, port = require_program("dovecot"), require_program("sievec"), free_port()
    with _home() as home:
        rules, configuration = home / "bayesgate", home / "dovecot.conf"
        shutil.copytree(DEPLOY / "dovecot", rules)
        report = deployed(f"dovecot/{script}", replacements)
        (rules / "report").write_text(report.replace("/etc/dovecot", str(home)))
        (rules / "password").write_text(f"Password: {token}\n")
        ours = deployed("dovecot/95-bayesgate.conf", {"/etc/dovecot": home})
        configuration.write_text(_DOVECOT.format(home=home, port=port) + ours)
        subprocess.run([sievec, "-c", configuration, rules], check=True, env=_DOVECOT_ENVIRONMENT)
        with _running(
            home, [program, "-F", "-c", configuration], partial(listens, port), env=_DOVECOT_ENVIRONMENT
        ):
            yield ImapServer(port, configuration)
