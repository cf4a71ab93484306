"""Files to messages: folders, Maildir, mbox, indexes, CSV, TSV and JSON Lines."""
