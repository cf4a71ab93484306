"""`bayesgate deploy-files`."""

from pathlib import Path
from typing import Annotated, Final

import typer

from bayesgate.errors import ConflictError, InvalidInputError

_PACKAGE: Final = Path(__file__).parents[1]
# A wheel has the files inside the package, and a checkout at its top.
_SOURCE: Final = _PACKAGE / "deploy" if (_PACKAGE / "deploy").is_dir() else _PACKAGE.parents[1] / "deploy"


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
