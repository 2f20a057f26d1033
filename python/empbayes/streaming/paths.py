"""From the names of files, globs and folders to files, each once."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

# What marks the folder of a table whose log, and not its files, says which rows it holds.
_TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "snapshot/snapshot-[0-9]*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
}


@dataclass(frozen=True)
class File:
    path: str
    keys: dict[str, str]  # from the names of its folders, such as `zone=north/`


def find_files(patterns: Iterable[str | os.PathLike[str]]) -> list[File]:
    """Local files, with each glob's or folder's in sorted order."""
    found: dict[str, tuple[Path, str]] = {}
    roots, searched = [], False
    for pattern in map(os.path.expanduser, patterns):
        literal = os.path.exists(pattern)
        steps = Path(pattern).parts
        root = Path(*(steps if literal else takewhile(lambda s: glob.escape(s) == s, steps)))
        files = list(_expand([pattern] if literal else _matches(pattern), root))
        if not files:
            reason = "only local files are read" if "://" in pattern else "no such file"
            reason = "the folder holds no file of rows" if literal else reason
            raise ValueError(f"cannot read {pattern!r}: {reason}")
        for path in files:
            found.setdefault(os.path.realpath(path), (Path(os.path.abspath(path)), path))
        searched |= root.is_dir()
        roots.append(Path(os.path.abspath(root if root.is_dir() else root.parent)))
    if searched or len(found) > 1:
        _refuse_logged_tables({up for path, _ in found.values() for up in path.parents})
    # A shell expands a glob before we see it, so keys start where the paths part.
    levels = zip(*(root.parts for root in roots), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [File(path, _keys(full.parts[shared:-1])) for full, path in found.values()]


def _matches(pattern: str, folder: str | None = None) -> list[str]:
    return sorted(glob.glob(pattern, root_dir=folder, recursive=True))


def _expand(matches: list[str], root: Path) -> Iterator[str]:
    """Files, without those that Spark and Hive leave beside the rows, such as `_SUCCESS`."""
    for match in matches:
        if os.path.isdir(match):
            for path in (os.path.join(match, name) for name in _matches("**", match)):
                if not os.path.isdir(path) and not _is_aside(Path(path).parts[len(root.parts) :]):
                    yield path
            continue
        steps = Path(match).parts[len(root.parts) :]
        if "_temporary" not in steps and (Path(match).suffix or not _is_aside(steps[-1:])):
            yield match


def _is_aside(steps: Iterable[str]) -> bool:
    return any(step[0] == "_" and "=" not in step for step in steps)


def _keys(folders: Iterable[str]) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): unquote(value) for key, value in pairs}


def _refuse_logged_tables(folders: Iterable[Path]) -> None:
    for folder in sorted(folders):
        for mark, kind in _TABLE_LOGS.items():
            if logs := glob.glob(mark, root_dir=folder):
                raise ValueError(
                    f"{str(folder)!r} is {kind}, as it holds {logs[0]}, so its files may hold "
                    "deleted and outdated rows: read it with that format's own library, or export "
                    "it to plain Parquet"
                )
