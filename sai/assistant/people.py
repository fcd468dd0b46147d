"""Who is talking. Memory, workspace and schedule are each person's own."""

from dataclasses import dataclass
from pathlib import Path

from sai.home import Home
from sai.items import sha256
from sai.store.disk import private_folder


@dataclass(frozen=True)
class Person:
    id: str
    """Anyone but the owner is named by channel and address: `signal:+15550100`."""

    @property
    def is_owner(self) -> bool:
        """Another skill's agent works for the owner, with a memory of its own."""
        return self == OWNER or self.id.startswith("skill:")

    @property
    def file_name(self) -> str:
        return self.id if self == OWNER else sha256(self.id.encode())[:32]

    def workspace(self, home: Home) -> Path:
        return private_folder(home.folder("workspaces") / self.file_name)


OWNER = Person("owner")
