"""Whether an installed fedaoi runs the whole loop by itself: python -m benchmarks.installed

It is installed from a wheel, and from this repository's last commit. Each then runs the demo from
an empty folder, with an empty home, in a network namespace that has only loopback.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATIENCE_SECONDS = 1800
_PLAIN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
_ONLY_LOOPBACK = 'ip link set lo up && exec "$@"'


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, env=_PLAIN, stdout=sys.stderr)


def _install(source: str, venv: Path, fresh: bool) -> None:
    _run(sys.executable, "-m", "venv", venv)
    _run(venv / "bin" / "pip", "install", "--quiet", *([] if fresh else ["--no-deps"]), source)
    if not fresh:
        # A folder named in a .pth file comes last, and its own .pth files are not read. So this
        # lends the dependencies, but not an editable fedaoi.
        (packages,) = venv.glob("lib/*/site-packages")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")


def _demo(folder: Path, steps: int) -> str:
    home, elsewhere, programs = folder / "home", folder / "elsewhere", folder / "venv" / "bin"
    home.mkdir()
    elsewhere.mkdir()
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    # With its own process numbers too, nothing that it started can outlive it.
    isolated = ["unshare", *user, "--net", "--pid", "--kill-child", "--mount-proc"]
    demo = [str(programs / "fedaoi"), "demo", "--rounds", "1", "--steps", str(steps), "--json"]
    started = time.monotonic()
    output = subprocess.run(
        [*isolated, "sh", "-c", _ONLY_LOOPBACK, "sh", *demo],
        cwd=elsewhere,
        env={"HOME": str(home), "PATH": f"{programs}:/usr/sbin:/usr/bin:/sbin:/bin"},
        stdout=subprocess.PIPE,
        check=True,
        timeout=PATIENCE_SECONDS,
    ).stdout
    summary, seconds = json.loads(output), time.monotonic() - started
    boards = [agent["boards_inspected"] for agent in summary["agents"]]
    if summary["rounds"] != 1 or not all(boards):
        sys.exit(f"The demo did not do its work: {summary}")
    left = sum(path.is_file() for place in (home, elsewhere) for path in place.rglob("*"))
    return f"{summary['rounds']} | {sum(boards)} | {seconds:.0f} | {left}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400, help="each station's, in the round")
    parser.add_argument(
        "--fresh", action="store_true", help="install the dependencies too, not borrow these"
    )
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory(prefix="fedaoi-installed-") as name:
        scratch = Path(name)
        _run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", scratch, ROOT)
        (wheel,) = scratch.glob("*.whl")
        for route, source in {"wheel": str(wheel), "git": f"git+{ROOT.as_uri()}"}.items():
            _install(source, scratch / route / "venv", options.fresh)
            rows.append(f"| {route} | {_demo(scratch / route, options.steps)} |")
    print(
        "| Installed from | Rounds | Boards | Seconds | Files left behind |",
        "|---" * 5 + "|",
        sep="\n",
    )
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
