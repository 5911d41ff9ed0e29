"""Keep a release's code, and record from it all that later versions must go on offering.

.venv/bin/python -m scripts.make_released_surface COMMIT

Run it once for each release, after `make_released_state`. It replaces nothing.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from tests.released import source
from tests.released.fleet import running_fleet
from tests.released.surface import services

_DESCRIBE = """
import json, tests.released.surface.{0} as part
print(json.dumps(part.describe()))
"""


def _version_at(commit: str) -> str:
    command = ["git", "-C", str(source.ROOT), "show", f"{commit}:pyproject.toml"]
    return tomllib.loads(subprocess.check_output(command, text=True))["project"]["version"]


def _record(release: Path, scratch: Path) -> dict[str, dict[str, Any]]:
    environment = source.unpack(release, scratch / "code")
    parts = {
        name: json.loads(source.run_python(environment, "-c", _DESCRIBE.format(name)))
        for name in ("commands", "settings", "python_names", "plc")
    }
    for name, describe in services.DESCRIBE.items():
        with running_fleet(scratch / name, environment, environment) as fleet:
            fleet.complete_round()
            parts[name] = describe(fleet)
    return parts


def main(commit: str) -> None:
    release = source.ROOT / "tests" / "released" / _version_at(commit)
    if not (release / "state.tar.xz").exists():
        sys.exit(f"{release} has no state; run scripts.make_released_state at that commit first")
    if (release / "commands.json").exists():
        sys.exit(f"{release} is pinned, and what a release offered must never change")
    source.pack(commit, release)
    with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
        parts = _record(release, Path(scratch))
    for part, facts in parts.items():
        lines = (f"{json.dumps(name)}: {json.dumps(fact)}" for name, fact in sorted(facts.items()))
        (release / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
