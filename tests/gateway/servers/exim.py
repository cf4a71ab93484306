"""Exim, which .ci/install-programs unpacks beside Postfix."""

from contextlib import contextmanager
from functools import partial

from benchmarks.processes import free_port, listens
from tests.gateway.servers.running import MailServer, deployed, new_home, running
from tests.harness import require_program

RELAY_CLIENT = "127.0.0.3"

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
# variant=rspamd asks for the client's name all the same. This leaves it no way to look.
host_lookup_order =
tls_advertise_hosts =
hostlist relay_from_hosts = 127.0.0.3
acl_smtp_rcpt = accept
acl_smtp_data = check_data

begin acl
check_data:
{present_checks}
  .include CHECK_DATA_LOCAL_ACL_FILE
  accept

begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_condition = yes
  server_set_id = $auth2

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
def exim(address, other_address="127.0.0.1 1", present_checks="", name_server=None):
    """Mail with a DKIM signature needs `name_server`, which is then the only one that Exim knows."""
    program, port = require_program("/opt/mail-programs/usr/sbin/exim4"), free_port()
    with new_home() as home:
        (home / "bayesgate.acl").write_text(deployed("exim/bayesgate.acl"))
        places = {
            "BAYESGATE_ADDRESS = 127.0.0.1 783": f"BAYESGATE_ADDRESS = {address}",
            "SPAMD_ADDRESS = 127.0.0.1 783": f"SPAMD_ADDRESS = {other_address}",
        }
        ours = deployed("exim/main.conf", places | {"= /etc/exim4": f"= {home}"})
        theirs = _EXIM.format(program=program, home=home, port=port, present_checks=present_checks)
        (home / "exim.conf").write_text(ours + theirs)
        (home / "mainlog").symlink_to(home / "mail/mainlog")
        command = [program, "-C", home / "exim.conf", "-bdf"]
        if name_server:
            (home / "resolv.conf").write_text(f"nameserver {name_server}\n")
            script = f'mount --bind {home}/resolv.conf /etc/resolv.conf && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
        with running(home, command, partial(listens, port)):
            yield MailServer(port, home / "mail", lambda smtp, user: smtp.login(user, "secret"))
