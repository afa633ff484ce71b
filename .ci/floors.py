"""Print each dependency that users can get, pinned to the lowest version that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = (needs for extra, needs in project["optional-dependencies"].items() if extra not in ("test", "dev"))
for requirement in [*project["dependencies"], *(need for needs in extras for need in needs)]:
    if ">=" not in requirement:
        sys.exit(f"{requirement} declares no lowest version.")
    print(requirement.replace(">=", "=="))
