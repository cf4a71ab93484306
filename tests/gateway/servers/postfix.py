"""Postfix, and the milters that may stand beside ours."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial

from benchmarks.processes import free_port, listens
from tests.gateway.servers.running import CLIENT, DEPLOY, MailServer, new_home, running
from tests.harness import require_program

_MAIN = """\
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
maillog_file = {home}/maillog
maillog_file_prefixes = {home}
myhostname = mx.site.example
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
lmtp_dns_support_level = disabled
smtpd_authorized_xclient_hosts = 127.0.0.2
import_environment = MAIL_CONFIG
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
_QUEUES = "active bounce corrupt defer deferred hold incoming maildrop pid private public trace"
_MASTER = """\
127.0.0.1:{port} inet n - n - - smtpd
pickup unix n - n 60 1 pickup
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
lmtp unix - - n - - lmtp
smtp unix - - n - - smtp
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


def _log_in(smtp, user):
    """As a proxy passes on a login, which spares the test a SASL server."""
    assert smtp.docmd("XCLIENT", f"LOGIN={user}")[0] == 220
    smtp.ehlo()


@contextmanager
def postfix(settings="", attach=None, services=""):
    """`settings` and `services` are the site's own. `attach` is the milter door's port or address."""
    master, port = require_program("/usr/lib/postfix/sbin/master"), free_port()
    with new_home() as home:
        configure(home, settings, services, port)
        for _ in range(2 if attach else 0):  # the second run must change nothing
            done = run_attach(home, attach if isinstance(attach, str) else f"inet:127.0.0.1:{attach}")
            assert (done.returncode, done.stderr) == (0, "")
        _backdate(home)
        for folder in ("data", *(f"queue/{name}" for name in _QUEUES.split())):
            (home / folder).mkdir(parents=True)
            shutil.chown(home / folder, "postfix", "postdrop")
            (home / folder).chmod(0o770)
        with running(home, [master, "-c", home / "etc"], partial(listens, port)):
            yield MailServer(port, home / "mail", _log_in)


def configure(home, settings="", services="", port=25):
    (home / "etc").mkdir()
    (home / "etc/main.cf").write_text(_MAIN.format(home=home) + settings)
    (home / "etc/master.cf").write_text(_MASTER.format(port=port) + services)


def run_attach(home, *address):
    require_program("/usr/sbin/postconf")
    _backdate(home)
    environment = {"MAIL_CONFIG": home / "etc", "PATH": "/usr/sbin:/usr/bin"}
    return subprocess.run(
        [DEPLOY / "postfix/attach", *address], env=environment, capture_output=True, text=True
    )


def _backdate(home):
    for written in (home / "etc").iterdir():
        os.utime(written, (0, 0))  # Postfix waits for a file that has only just changed


def submit(mta, message, recipient):
    """As a program on the mail server itself would."""
    command = [
        require_program("sendmail"),
        "-C",
        mta.inbox.with_name("etc"),
        "-f",
        "cron@site.example",
        recipient,
    ]
    subprocess.run(command, input=message, check=True, timeout=60)
    return mta.arrivals(1)[0]


@contextmanager
def _libmilter(home, command, port):
    # libmilter looks for other signals only every five seconds.
    with running(home, command, partial(listens, port), signal.SIGKILL):
        yield f"smtpd_milters = inet:127.0.0.1:{port}\n"


@contextmanager
def spamass_milter(spamd_port):
    """Gives the settings that Postfix needs for it."""
    program, port = require_program("spamass-milter"), free_port()
    options = f"-m -I -r 15 -- -d 127.0.0.1 -p {spamd_port} -s 52428800 -t 70 --connect-retries=1"
    command = [program, "-p", f"inet:{port}@127.0.0.1", *options.split()]
    with new_home() as home, _libmilter(home, command, port) as settings:
        yield f"{settings}milter_connect_macros = j v _\nsmtpd_delay_open_until_valid_rcpt = no\n"


@contextmanager
def opendkim():
    """It only signs, for which it needs no DNS. Gives the settings that Postfix needs for it."""
    program, port = require_program("opendkim"), free_port()
    with new_home() as home:
        subprocess.run([require_program("openssl"), "genrsa", "-out", home / "key", "1024"], check=True)
        (home / "opendkim.conf").write_text(
            f"Mode s\nDomain site.example\nSelector test\nKeyFile {home}/key\nRequireSafeKeys no\n"
            f"InternalHosts csl:{CLIENT}\nNameservers 127.0.0.1\nSocket inet:{port}@127.0.0.1\n"
        )
        with _libmilter(home, [program, "-f", "-x", home / "opendkim.conf"], port) as settings:
            yield settings
