"""Writing plots to files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike, replacing, writable_path
from linbayes.core.request import require_choice
from linbayes.core.wording import quoted
from linbayes.plots.catalogue import Subject
from linbayes.plots.files import FORMATS, plot_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: "Figure", target: PathLike) -> None:
    """Write one figure in the format that the name ends in."""
    from linbayes.render.canvas import image

    format = Path(target).suffix.lower().lstrip(".")
    require_choice("plot format", format, FORMATS)
    with replacing(target) as scratch:
        scratch.write_bytes(image(figure, format))


def plot_folder(folder: PathLike) -> Path:
    """Refuse a folder for plots that is a file."""
    path = Path(folder).expanduser()
    if any(place.exists() and not place.is_dir() for place in (path, *path.parents)):
        raise LinbayesError(f"Cannot put plots in {quoted(folder, 300)}: that is a file, not a folder.")
    return path


def save_planned(plan: Mapping[str, tuple[str, Subject]], folder: PathLike) -> list[Path]:
    """Draw and write the planned files, making the folder if need be."""
    folder = plot_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [writable_path(folder / name) for name in plan]
    for name, content in plot_files(plan):
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    return paths
