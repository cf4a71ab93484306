"""Imports between the packages run one way, and doors only translate."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bayesgate

PACKAGE = Path(bayesgate.__file__).parent
DOORS = ("cli", "gateways", "http")


@pytest.fixture(scope="module")
def imports():
    """Each package's imports from the project, those in functions and for type checkers included."""
    found = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        package = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = (start + alias.name for alias in node.names)
                found[package] |= {
                    name.removeprefix("bayesgate.") for name in names if name.startswith("bayesgate.")
                }
    return found


def packages_of(names):
    return {name.partition(".")[0] for name in names}


def test_there_is_no_circle_of_packages(imports):
    order = list(
        TopologicalSorter({name: packages_of(used) - {name} for name, used in imports.items()}).static_order()
    )
    assert order.index("mail") < order.index("model") < order.index("ledger") < order.index("http")


@pytest.mark.parametrize("door", DOORS)
def test_a_door_reaches_neither_the_store_nor_the_inside_of_the_mail_reader(imports, door):
    assert imports[door]
    assert [name for name in imports[door] if name.startswith(("store", "mail.primitives"))] == []


def test_reading_and_counting_depend_on_nothing_that_keeps_state(imports):
    used = packages_of(imports["mail"] | imports["tokens"] | imports["model"])
    assert "mail" in used and not used & {"store", "ledger", "runtime", "telemetry", "settings", *DOORS}
