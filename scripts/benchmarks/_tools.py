"""What the benchmarks share: scratch installations, unpacked data and the cost of a process."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# A process inherits its parent's peak memory, so a small one in between does the measuring.
_METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    cpu: float
    megabytes: float


def python_cost(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """CPU seconds and peak memory of `python ARGUMENTS`, which must succeed."""
    command = [sys.executable, "-c", _METER, sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    cpu, peak, status = ran.stdout.split()
    if status != "0":
        raise RuntimeError(f"{arguments} failed: {ran.stderr}")
    return Cost(float(cpu), int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


class Installation:
    """A home and an overlay inside a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.home, self.overlay = folder / "home", folder / "private"
        self.env = {
            **{
                name: value
                for name, value in os.environ.items()
                if name != "PYTHONDONTWRITEBYTECODE"
            },
            "HOME": str(folder),
            "SAI_HOME": str(self.home),
            "SAI_PRIVATE": str(self.overlay),
        }

    def sai(self, *arguments: object) -> Cost:
        return python_cost("-m", "sai", *arguments, env=self.env)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sai-bench-") as folder:
        yield Path(folder)


def unpack(packed: Path, folder: Path) -> Path:
    target = folder / packed.stem
    with gzip.open(packed) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target
