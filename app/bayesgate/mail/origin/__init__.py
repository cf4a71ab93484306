"""Evidence beside the words: who sent a message and how, from the message alone.

Only what the sending side wrote is used, so every copy of a message gives the same evidence, whatever the
site's servers and mail programs have added to it. Nothing is ever said about what a message lacks.
"""
