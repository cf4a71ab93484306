"""Have release 0.1.0 write the files in this folder, and record its own answers about them.

python -m tests.store.release_0_1_0.make PATH/TO/ITS/bayesgate
"""

from pathlib import Path

from tests.harness import ServerProcess
from tests.store import recording

HERE = Path(__file__).parent.absolute()

if __name__ == "__main__":
    with recording.new_store() as store:
        with ServerProcess(store, "--no-starter", **recording.SETTINGS) as server:
            named = recording.train_report_and_switch(server)
            recording.save(server, named)
            recording.checkpoint(server, named)
            answers = recording.listings(server)
            server.stop()
        answers |= {"named": named, "log_odds": recording.what_it_would_do(store, named)}
        with recording.moved_to_postgres(store, HERE):
            recording.write_files(store, HERE, answers)
