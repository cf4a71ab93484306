"""The two protocols that mail servers speak to a spam filter: spamd's and rspamd's."""
