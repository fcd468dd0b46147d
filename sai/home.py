"""One installation: where its files are, and its database, audit log and locks."""

import os
from functools import cached_property
from pathlib import Path

import platformdirs

from sai.audit.log import AuditLog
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
        private_folder(self.path)
        with self.lock("migrate").wait():
            return Database(self.database_path)

    @cached_property
    def audit(self) -> AuditLog:
        return AuditLog(self.folder("audit"), head=self.path / "audit.head")

    def folder(self, name: str) -> Path:
        """A folder inside the home that only the owner can read."""
        private_folder(self.path)
        return private_folder(self.path / name)

    def lock(self, name: str) -> Lock:
        return Lock(self.folder("locks") / f"{name}.lock")
