import json
from types import SimpleNamespace

import pytest

from tests.harness import run_cli
from tests.training.made_up_mail import write_folder


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Enough mail for worker processes to be used, and a store whose live version was trained on it."""
    root = tmp_path_factory.mktemp("site")
    spam, ham = write_folder(root / "junk", range(300), True), write_folder(root / "inbox", range(500), False)
    mail, store = ("--spam", spam, "--ham", ham), root / "store"
    done = run_cli("train", *mail, "--store", store, "--activate", "--json", "--jobs", 2)
    return SimpleNamespace(
        spam=spam, ham=ham, mail=mail, store=store, trained=json.loads(done.stdout), progress=done.stderr
    )
