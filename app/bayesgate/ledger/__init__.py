"""The keeper of the live state: it enters each change in the ledger, replays it, and takes it back."""
