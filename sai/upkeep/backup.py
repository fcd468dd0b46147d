"""A whole installation in one ZIP file, without tokens, and back again."""

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import verify
from sai.overlay.layers import DRAFTS, read_layer
from sai.store.disk import private_folder

FORMAT = b"SAI backup, format 1"
# Named one by one, so that a folder of tokens can never come along by oversight.
FOLDERS = ("releases", "workspaces")


def back_up(home: Home, target: Path) -> None:
    """SAI may go on running meanwhile. What `restore` would refuse is refused now."""
    release = verify(home).digest
    if target.exists():
        raise SaiError(f"{target} exists, and is not overwritten. Choose another name.")
    with tempfile.TemporaryDirectory(prefix=".sai-", dir=target.parent) as scratch:
        partial = Path(scratch) / "backup.zip"
        partial.touch(mode=0o600)
        with (
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
            home.lock("release").wait(),
        ):
            archive.comment = FORMAT
            _add_home(archive, home, Path(scratch))
            for folder in ("", f"{DRAFTS}/"):
                for path, content in read_layer(home.overlay / folder).items():
                    archive.writestr(f"overlay/{folder}{path}", content)
        partial.rename(target)
    home.audit.record("backup.made", release)


def _add_home(archive: zipfile.ZipFile, home: Home, scratch: Path) -> None:
    with closing(sqlite3.connect(scratch / "sai.db")) as snapshot:
        home.db.connection.backup(snapshot)
    archive.write(scratch / "sai.db", f"home/{home.database_path.name}")
    files = [path for folder in FOLDERS for path in sorted((home.path / folder).rglob("*"))]
    # The log comes after the database, so that it announces all that the database holds.
    with home.audit.lock.wait():
        files += home.audit.files()[:-1]
        for path in [*home.audit.files()[-1:], home.audit.head]:
            archive.write(path, f"home/{path.relative_to(home.path)}")
    for path in files:
        if path.is_file() and not path.is_symlink():
            archive.write(path, f"home/{path.relative_to(home.path)}")


def restore(home: Home, source: Path) -> bool:
    """Into an empty home only. Returns whether the overlay came too; one that exists stays."""
    if home.path.exists() and any(home.path.iterdir()):
        raise SaiError(
            f"{home.path} is not empty, and nothing in it is overwritten. "
            "Move it aside, or set SAI_HOME to a new folder."
        )
    home.make_private()
    # Inside the home, which may be a link or a volume of its own.
    with tempfile.TemporaryDirectory(prefix=".sai-", dir=home.path) as scratch:
        unpacked = Home(Path(scratch) / "home", Path(scratch) / "overlay")
        _unpack(source, Path(scratch))
        release = verify(unpacked)
        # They may have been carried out after the backup was made, so they are read back first.
        unpacked.db.execute("UPDATE effects SET state = 'started' WHERE state = 'queued'")
        unpacked.db.execute("UPDATE effects SET state = 'cancelled' WHERE state = 'approved'")
        unpacked.audit.record("backup.restored", release.digest)
        unpacked.db.connection.close()
        has_overlay = home.overlay.exists() and any(home.overlay.iterdir())
        if not has_overlay:
            shutil.copytree(private_folder(unpacked.overlay), home.overlay, dirs_exist_ok=True)
        # The database comes last, since without it no release is active.
        for path in sorted(unpacked.path.iterdir(), key=lambda it: it == unpacked.database_path):
            path.rename(home.path / path.name)
    return not has_overlay


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            if archive.comment != FORMAT:
                raise SaiError(f"{source} is not a backup that this version of SAI can read.")
            if (
                sum(entry.file_size for entry in archive.infolist())
                > shutil.disk_usage(folder).free
            ):
                raise SaiError(f"There is not enough free space in {folder.parent} to restore it.")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SaiError(f"{source} is damaged, or no backup ({error}). Try another.") from None
    for path in folder.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
