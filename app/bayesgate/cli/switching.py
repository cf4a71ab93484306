"""Activate or roll back from a shell. A person at a terminal is asked before filtering stops."""

import sys
from typing import Any

import typer

from bayesgate.cli.printing import as_text
from bayesgate.cli.session import Session
from bayesgate.errors import ConflictError


def switch(session: Session, operation: str, **arguments: Any) -> dict[str, Any]:
    can_ask = _is_at_a_terminal() and not arguments.get("force")
    try:
        return session.call(operation, keep_enforcing=can_ask, **arguments)
    except ConflictError as refusal:
        if not refusal.facts.get("stops_filtering"):
            raise
        typer.confirm(f"{as_text(refusal)}. Switch anyway?", abort=True, err=True)
        return session.call(operation, **arguments | {"expected_switch": refusal.facts["last_switch"]})


def _is_at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
