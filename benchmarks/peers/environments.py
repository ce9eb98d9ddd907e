"""The peers' Python environments: several, because their pins conflict."""

import subprocess
import sys
import venv
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements")
ENVIRONMENTS = Path(__file__).parents[1] / ".peers"


def programs(name: str) -> Path:
    """An environment's folder of programs. It is built on first use, and when its pins change."""
    pins = REQUIREMENTS / f"{name}.txt"
    home = ENVIRONMENTS / name
    installed = home / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing the {name} environment in {home}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "-r", pins], check=True)
        installed.write_text(pins.read_text())
    return home / "bin"
