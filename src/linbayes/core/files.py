"""Writing files atomically, and never over an input."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted

PathLike = str | os.PathLike[str]


def writable_path(target: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """Refuse a target that is a folder, is in no folder, or is one of the inputs."""
    path = Path(target).expanduser()
    shown = quoted(target, longest=300)
    if path.is_dir():
        raise LinbayesError(f"Cannot write to {shown}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise LinbayesError(f"Cannot write to {shown}: there is no folder {quoted(path.parent, 300)}.")
    if path.exists() and not path.is_file():
        raise LinbayesError(f"Cannot write to {shown}: it is not an ordinary file.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise LinbayesError(f"Will not write over {shown}: it is an input. Choose another name.")
    return path


def require_separate_files(targets: Iterable[PathLike | None], inputs: Sequence[Path]) -> None:
    """Refuse targets of which one cannot be written, or two are the same file."""
    paths = [writable_path(target, inputs).resolve() for target in targets if target]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise LinbayesError(f"Two outputs would both be written to {quoted(repeated[0].name)}.")


@contextmanager
def replacing(target: PathLike, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a scratch path that takes the target's place only if the block ends well."""
    path = writable_path(target, inputs).resolve()
    scratch = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise LinbayesError(f"Cannot write to {quoted(target, 300)}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
