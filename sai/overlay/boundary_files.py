"""The files of a public tree: those that git would publish, or else all of them."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from sai.errors import SaiError
from sai.store.disk import write_atomically

MAX_FILE_BYTES = 20_000_000
_CACHES = {".git", ".venv", "venv", "node_modules", "__pycache__"}
_HOOK_MARK = "# Written by `sai boundary --install-hook`."

Content = bytes | None
"""None for a file that is too large or cannot be read."""


def repository_root(folder: Path) -> Path | None:
    top = _git(folder, "rev-parse", "--show-toplevel")
    return Path(os.fsdecode(top.removesuffix(b"\n"))) if top else None


def working_files(path: Path) -> Iterator[tuple[Path, Content]]:
    if not path.is_dir():
        yield path, _read(path)
        return
    for file in _listed(path, "ls-files", "-co", "--exclude-standard") or _walk(path):
        if file.is_dir() and not file.is_symlink():  # A repository inside this one.
            yield from working_files(file)
        elif file.is_symlink() or file.is_file():
            yield file, _read(file)


def staged_files(path: Path) -> Iterator[tuple[Path, Content]]:
    """As they would be committed, which may not be how they are on disk."""
    folder = path if path.is_dir() else path.parent
    root = _repository(folder)
    for file in _listed(root, "diff", "--cached", "--name-only", "--diff-filter=d"):
        if file.is_relative_to(path) and (file.is_symlink() or not file.is_dir()):
            content = _git(root, "cat-file", "blob", f":0:{file.relative_to(root)}")
            yield file, content if len(content or b"") <= MAX_FILE_BYTES else None


def install_hook(folder: Path) -> Path:
    root = _repository(folder)
    hook = root / os.fsdecode(_git(root, "rev-parse", "--git-path", "hooks/pre-commit") or b"")[:-1]
    command = f"{shlex.quote(sys.executable)} -Pm sai boundary --staged"
    if hook.exists() and _HOOK_MARK.encode() not in hook.read_bytes():
        raise SaiError(f"{hook} exists already. Add this line to it: {command} || exit 1")
    hook.parent.mkdir(exist_ok=True)
    write_atomically(hook, f"#!/bin/sh\n{_HOOK_MARK}\nexec {command}\n".encode(), 0o755)
    return hook


def _repository(folder: Path) -> Path:
    if root := repository_root(folder):
        return root
    raise SaiError(f"{folder} is not in a git repository. Name one, or run `git init` there.")


def _listed(folder: Path, *command: str) -> list[Path]:
    names = (_git(folder, *command, "-z") or b"").split(b"\0")
    return sorted({folder / os.fsdecode(name) for name in names if name})


def _walk(folder: Path) -> Iterator[Path]:
    for place, below, names in os.walk(folder):
        below[:] = sorted(set(below) - _CACHES)
        yield from (Path(place, name) for name in sorted(names))


def _read(file: Path) -> Content:
    try:
        if file.is_symlink():
            return os.fsencode(file.readlink())
        return file.read_bytes() if file.stat().st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None


def _git(folder: Path, *arguments: str) -> bytes | None:
    # The tree may be someone else's, and its settings could name a program to run.
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout
