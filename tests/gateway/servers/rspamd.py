"""rspamd as a milter, with none of the modules that ask the network."""

import shutil
import signal
from contextlib import contextmanager
from functools import partial

from benchmarks.processes import free_port, listens
from tests.gateway.servers.running import DEPLOY, deployed, new_home, running
from tests.harness import FEEDBACK_TOKEN, require_program

_SETTINGS = """\
options {{
  filters = "";
  tempdir = "{home}";
  hs_cache_dir = "{home}";
  disable_hyperscan = true;
  url_tld = "{home}/suffixes";
  history_rows = 10;
  dns {{ nameserver = ["127.0.0.1:{port}"]; }}
}}
lua = "{home}/rules.lua";
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 15; add_header = 6; }}
modules {{ path = "{home}/plugins.d/"; }}
worker "rspamd_proxy" {{
  bind_socket = "127.0.0.1:{port}";
  count = 1;
  milter = yes;
  upstream "local" {{ default = yes; self_scan = yes; }}
}}
"""
# In place of the checks that need DNS or training, a message names the symbols that it is to get.
_RULES = """\
for name, score in pairs({
  BLOCKLISTED = 7, BAYES_SPAM = 6.5, DMARC_POLICY_REJECT = 0, DMARC_POLICY_ALLOW = 0, R_SPF_ALLOW = 0,
}) do
  rspamd_config:register_symbol({ name = name, score = score, callback = function(task)
    if (task:get_header("X-Test") or ""):find(name) then return true, 1, "site.example" end
  end })
end
rspamd_config:register_symbol({ name = "SHOW", type = "idempotent", callback = function(task)
  local shown = {}
  for _, symbol in ipairs(task:get_symbols_all()) do
    table.insert(shown, string.format("%s=%.2f", symbol.name, symbol.score))
  end
  task:set_milter_reply({ add_headers = { ["X-Symbols"] = table.concat(shown, " ") .. " ." } })
end })
"""


@contextmanager
def rspamd(http_port=None, password=FEEDBACK_TOKEN):
    """With `http_port`, bayesgate is its classifier. Gives the settings that Postfix needs for it."""
    program, port = require_program("rspamd"), free_port()
    with new_home() as home:
        settings = _SETTINGS.format(home=home, port=port)
        (home / "suffixes").write_text("example\n")
        (home / "rules.lua").write_text(_RULES)
        (home / "plugins.d").mkdir()
        if http_port:
            shutil.copy(DEPLOY / "rspamd/bayesgate.lua", home / "plugins.d")
            ours = {":8000": f":{http_port}", '"TOKEN"': f'"{password}"', "4s": "30s"}
            settings += deployed("rspamd/rspamd.conf.local", ours)
        (home / "rspamd.conf").write_text(settings)
        with running(
            home, [program, "-f", "-i", "-c", home / "rspamd.conf"], partial(listens, port), signal.SIGKILL
        ):
            yield f"smtpd_milters = inet:127.0.0.1:{port}\n"
