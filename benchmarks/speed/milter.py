"""The milter door, beside spamass-milter in front of the spamd door, and beside rspamd's milter."""

from contextlib import closing
from functools import partial

from bayesgate.errors import UnavailableError
from benchmarks import peers
from benchmarks.corpora import Corpus
from benchmarks.processes import free_port
from benchmarks.service import new_store, serving
from benchmarks.speed import milter_client
from benchmarks.speed.busy_site import check_all_was_scored, counted
from benchmarks.speed.load import CONNECTIONS, Run, in_turns
from benchmarks.speed.sizes import SIZES
from benchmarks.studies import Cells


def beside_other_milters(corpus: Corpus, rounds: int) -> Cells:
    mail, door, spamd = corpus.shuffled(0), free_port(), free_port()
    messages = [raw for raw, _ in mail]

    def load(port: int) -> Run:
        return Run(milter_client.rate(port, messages, SIZES.seconds, CONNECTIONS), 1)

    with (
        new_store(mail[::2]) as store,
        serving(store, enforce_after=0, milter_port=door, spamd_port=spamd) as running,
        peers.spamass_milter(spamd) as spamass,
        peers.rspamd(mail[::2], as_milter=True) as rspamd,
    ):
        with closing(milter_client.MilterClient(spamass)) as client:
            client.send(milter_client.Delivery(messages[0]))
        if not counted(running, "verdicts"):
            raise UnavailableError("spamass-milter does not reach the spamd door")
        ports = {
            "The milter door": door,
            "spamass-milter and the spamd door": spamass,
            "rspamd": rspamd.milter,
        }
        runs = in_turns({name: partial(load, port) for name, port in ports.items()}, rounds)
        check_all_was_scored(running)
    ours = runs.pop("The milter door")
    yield "The milter door, messages a second", f"{ours.rate:,.0f}"
    for name, run in runs.items():
        yield f"{name} (our ratio)", f"{run.rate:,.0f} ({ours.times(run):.1f})"
