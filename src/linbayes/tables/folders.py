"""The data files in a folder, or those that a pattern matches, without what Spark and its like keep beside them."""

import glob
import json
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from linbayes.core.errors import DataError
from linbayes.core.wording import quoted
from linbayes.tables.contents import parsing_errors, reading_errors

_DATA_FILE = re.compile(r"\.(?:parquet|pq|(?:csv|tsv)(?:\.gz|\.bz2|\.xz)?)$", re.IGNORECASE)
_VERSIONED = {".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def in_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """Its own files and those of its `key=value` folders, and the names of the other subfolders that hold data.

    Those may be old copies, so they are read only if the folder has nothing else.
    """
    files = _current(list(_data_files(folder)))
    others = {
        file: top
        for file in files
        if "=" not in (top := file.relative_to(folder).parts[0]) and file.parent != folder
    }
    own = [file for file in files if file not in others]
    return (own, sorted(set(others.values()))) if own else (files, [])


def matching(pattern: str) -> list[Path]:
    """A wildcard does not match a marker or a work folder, such as _SUCCESS or _temporary."""
    spelled_out = set(Path(pattern).parts)
    paths = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return _current(
        [p for p in paths if p.is_file() and not any(map(_is_hidden, set(p.parts) - spelled_out))]
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _data_files(folder: Path) -> Iterator[Path]:
    with reading_errors(str(folder)):
        entries = [entry for entry in folder.iterdir() if not _is_hidden(entry.name)]
    for entry in entries:
        if not entry.is_dir():
            if _DATA_FILE.search(entry.name):
                yield entry
        elif not (entry.is_symlink() and folder.resolve().is_relative_to(entry.resolve())):
            yield from _data_files(entry)


def _current(files: list[Path]) -> list[Path]:
    """A table that keeps its history has files of deleted rows among the others."""
    for folder in {
        above for parent in {file.absolute().parent for file in files} for above in (parent, *parent.parents)
    }:
        if (folder / "_delta_log").is_dir():
            live = _delta_files(folder)
            files = [
                file for file in files if file.absolute() in live or folder not in file.absolute().parents
            ]
        for marker, kind in _VERSIONED.items():
            if any(folder.glob(marker)):
                raise _versioned(folder, f"{kind} table")
    return files


def _delta_files(table: Path) -> set[Path]:
    """The files of a Delta Lake table's latest version, by replaying its log of those added and removed."""
    commits = sorted((table / "_delta_log").glob("[0-9]" * 20 + ".json"))
    if not commits or int(commits[-1].stem) != len(commits) - 1:
        raise _versioned(table, "a Delta Lake table whose log does not go back to its start")
    live: dict[str, bool] = {}
    with parsing_errors(f"The log of {table}"):
        for commit in commits:
            actions = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
            for action in sorted(actions, key=lambda action: "add" in action):
                if "delta.columnMapping.physicalName" in action.get("metaData", {}).get("schemaString", ""):
                    raise _versioned(table, "a Delta Lake table with column mapping")
                if "add" in action:
                    live[action["add"]["path"]] = bool(action["add"].get("deletionVector"))
                elif "remove" in action:
                    live.pop(action["remove"]["path"], None)
    if any(live.values()):
        raise _versioned(table, "a Delta Lake table with deletion vectors")
    files = {table / unquote(name) for name in live}
    if not all(file.is_file() for file in files):
        raise _versioned(table, "a Delta Lake table whose log names files that are not there")
    return files


def _versioned(folder: Path, what: str) -> DataError:
    return DataError(
        f"{quoted(folder, 300)} is {what}, so its files are not simply its rows. Export it to Parquet, or in "
        "Python give a lazy frame, such as polars.scan_delta() or polars.scan_iceberg() makes."
    )
