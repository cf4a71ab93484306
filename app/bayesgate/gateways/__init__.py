"""The protocols that mail servers speak to a spam filter: the milter protocol, spamd's and rspamd's."""
