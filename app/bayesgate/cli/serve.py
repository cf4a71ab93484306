"""`bayesgate serve`, and `deploy-files`, which writes out what runs it and speaks to it."""

from pathlib import Path
from typing import Annotated, Final

import typer

from bayesgate.cli.session import DatabaseOption, StoreOption
from bayesgate.errors import ConflictError, InvalidInputError

_PACKAGE: Final = Path(__file__).parents[1]
# A wheel has the files inside the package, and a checkout at its top.
_SOURCE: Final = _PACKAGE / "deploy" if (_PACKAGE / "deploy").is_dir() else _PACKAGE.parents[1] / "deploy"


def serve(
    context: typer.Context,
    store: StoreOption = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The HTTP port.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Scoring processes.", show_default="1")] = None,
    spamd_port: Annotated[int | None, typer.Option(help="Also speak spamd on this port.")] = None,
    spamd_socket: Annotated[Path | None, typer.Option(help="Also speak spamd on this Unix socket.")] = None,
    milter_port: Annotated[int | None, typer.Option(help="Also be a milter on this port.")] = None,
    milter_socket: Annotated[Path | None, typer.Option(help="Also be a milter on this Unix socket.")] = None,
    allow_tell: Annotated[
        bool | None, typer.Option("--allow-tell", help="Learn from spamd's TELL, which has no token.")
    ] = None,
    database_url: DatabaseOption = None,
    no_starter: Annotated[
        bool | None, typer.Option("--no-starter", help="Begin a new store with an empty table.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Spam from this probability.", show_default="set from the site's good mail"),
    ] = None,
) -> None:
    """Run the service. Every setting is also a BAYESGATE_* variable."""
    # Not loaded for the other commands.
    from bayesgate.runtime import supervisor
    from bayesgate.settings import settings_from

    supervisor.serve(settings_from(**context.params))


def deploy_files(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path("deploy"),
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write out the configuration for mail servers, systemd and Prometheus."""
    files = {
        folder / path.relative_to(_SOURCE): path.read_bytes() for path in _SOURCE.rglob("*") if path.is_file()
    }
    try:
        differing = sorted(path for path in files if path.exists() and path.read_bytes() != files[path])
        if differing and not force:
            raise ConflictError(
                f"{differing[0]} differs from this release's, so nothing was written:"
                " give another folder, or --force to replace it"
            )
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            if content.startswith(b"#!"):
                path.chmod(0o755)
    except OSError as error:
        raise InvalidInputError(f"cannot write {error.filename or folder}: {error.strerror}") from None
    print(f"Wrote {len(files)} files to {folder}. The first lines of each say where it goes.")
