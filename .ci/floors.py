"""Print a constraint for pip that holds each dependency at the floor in pyproject.toml."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirements in [project["dependencies"], *project["optional-dependencies"].values()]:
    for requirement in requirements:
        if floor := re.match(r"(?P<name>[\w.-]+)(\[.*\])?>=(?P<version>[\d.]+)", requirement):
            print(f"{floor['name']}=={floor['version']}")
