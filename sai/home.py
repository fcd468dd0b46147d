"""One installation: where its files are, and its database, audit log and locks."""

import os
import stat
from functools import cached_property
from pathlib import Path

import platformdirs

from sai.audit.log import AuditLog
from sai.errors import SaiError
from sai.store.database import Database
from sai.store.disk import Lock, private_folder


class Home:
    def __init__(self, path: Path, overlay: Path) -> None:
        self.path = path.expanduser().absolute()
        self.overlay = overlay.expanduser().absolute()

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(
            Path(os.environ.get("SAI_HOME") or platformdirs.user_data_dir("sai")),
            Path(os.environ.get("SAI_PRIVATE") or "~/sai-private"),
        )

    @property
    def database_path(self) -> Path:
        return self.path / "sai.db"

    @cached_property
    def db(self) -> Database:
        with self.lock("migrate").wait():
            return Database(self.database_path)

    @cached_property
    def audit(self) -> AuditLog:
        return AuditLog(self.folder("audit"), head=self.path / "audit.head")

    def folder(self, name: str) -> Path:
        """A folder inside the home that only the owner can read."""
        self.make_private()
        return private_folder(self.path / name)

    def make_private(self) -> None:
        """Also if the folder was there before, as a volume or a `mkdir` leaves it."""
        mode = private_folder(self.path).stat().st_mode
        if mode & stat.S_ISVTX:
            raise SaiError(f"{self.path} is a shared folder. Set SAI_HOME to one of its own.")
        if mode & 0o077:
            self.path.chmod(0o700)

    def lock(self, name: str) -> Lock:
        return Lock(self.folder("locks") / f"{name}.lock")
