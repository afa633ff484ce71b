"""The data files in a folder, or those that a pattern matches, without what Spark and its like keep beside them."""

import glob
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.failures import parsing_errors, reading_errors

_DATA_FILE = re.compile(r"\.(?:parquet|pq|(?:csv|tsv)(?:\.gz|\.bz2|\.xz)?)$", re.IGNORECASE)
_VERSIONED = {".hoodie": "a Hudi", "metadata/snap-*.avro": "an Iceberg"}


def in_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """Its own files and those of its `key=value` folders, and the names of the other subfolders, left out.

    Those may hold old copies, so they are read only if the folder has nothing else.
    """
    files, others = _listing(folder)
    return _in_latest_version(files), sorted(str(other.relative_to(folder)) for other in others)


def matching(pattern: str) -> list[Path]:
    """A wildcard does not match a marker or a work folder, such as _SUCCESS or _temporary."""
    spelled_out = set(Path(pattern).parts)
    paths = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return _in_latest_version(
        [p for p in paths if p.is_file() and not any(map(_is_hidden, set(p.parts) - spelled_out))]
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    with reading_errors(str(folder)):
        entries = {entry: entry.is_dir() for entry in folder.iterdir() if not _is_hidden(entry.name)}
    files = [entry for entry, is_folder in entries.items() if not is_folder and _DATA_FILE.search(entry.name)]
    subfolders, left_out = [entry for entry, is_folder in entries.items() if is_folder], []
    if files or any("=" in subfolder.name for subfolder in subfolders):
        left_out = [subfolder for subfolder in subfolders if "=" not in subfolder.name]
    for inner_files, inner_left_out in map(_listing, set(subfolders) - set(left_out)):
        files += inner_files
        left_out += inner_left_out
    return files, left_out


def _in_latest_version(files: list[Path]) -> list[Path]:
    """Leave out the files that a Delta Lake table has removed, and refuse other tables that keep a history."""
    places = {file: Path(os.path.abspath(file)) for file in files}  # noqa: PTH100 (Path.absolute keeps "..")
    parents = {place.parent for place in places.values()}
    for folder in parents.union(*(parent.parents for parent in parents)):
        if (folder / "_delta_log").is_dir():
            live = _delta_files(folder)
            places = {file: at for file, at in places.items() if at in live or folder not in at.parents}
        for marker, kind in _VERSIONED.items():
            if any(folder.glob(marker)):
                raise _versioned_error(folder, f"{kind} table")
    return list(places)


def _delta_files(table: Path) -> set[Path]:
    """The files of a Delta Lake table's latest version, by replaying its log of those added and removed."""
    commits = sorted((table / "_delta_log").glob("[0-9]" * 20 + ".json"))
    if not commits or int(commits[-1].stem) != len(commits) - 1:
        raise _versioned_error(table, "a Delta Lake table whose log does not go back to its start")
    live: dict[str, bool] = {}
    with parsing_errors(f"The log of {table}"):
        for commit in commits:
            actions = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
            for action in sorted(actions, key=lambda action: "add" in action):
                if "delta.columnMapping.physicalName" in action.get("metaData", {}).get("schemaString", ""):
                    raise _versioned_error(table, "a Delta Lake table with column mapping")
                if "add" in action:
                    live[action["add"]["path"]] = bool(action["add"].get("deletionVector"))
                elif "remove" in action:
                    live.pop(action["remove"]["path"], None)
    if any(live.values()):
        raise _versioned_error(table, "a Delta Lake table with deletion vectors")
    files = {table / unquote(name) for name in live}
    if not all(file.is_file() for file in files):
        raise _versioned_error(table, "a Delta Lake table whose log names files that are not there")
    return files


def _versioned_error(folder: Path, what: str) -> DataError:
    return DataError(
        f"{quoted(folder, 300)} is {what}, so its files are not simply its rows. Export it to Parquet, or in "
        "Python give a lazy frame, such as polars.scan_delta() or polars.scan_iceberg() makes."
    )
