"""Give back the plain form of words and hosts that are written oddly. Few messages get here."""
