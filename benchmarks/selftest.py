"""Times a green selftest of examples/harness, alone and inside a repository of 50,000 files.

Usage: python3 benchmarks/selftest.py target/release/lab

It exits 1 if the first takes 0.5 s or more, or the second more than twice as long. It needs git and hyperfine.
"""

import shutil
import sys
from pathlib import Path

from common import fresh_project, run, times

FILES = 50_000
EXAMPLE = Path(__file__).resolve().parents[1] / "examples/harness"


def commit() -> None:
    run("git", "add", "-A")
    run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0", "commit", "-qm", "work")


def measure(label: str, command: str) -> float:
    taken = times(command, 20)
    print(f"{label:28} median {taken[10]:6.1f} ms   slowest {taken[-1]:6.1f} ms")
    return taken[10]


def grow() -> None:
    """Half of the files go into src, where the probes write, and half beside it."""
    for number in range(FILES):
        file = Path(["src", "packages"][number % 2], f"part{number // 200}", f"file{number}.js")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"export const value = {number};\n")
    commit()


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    with fresh_project(lab):
        shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
        run("git", "init", "-q")
        commit()
        alone = measure("lab selftest", "lab selftest")
        measure("lab selftest --no-daemon", "lab selftest --no-daemon")
        grow()
        run("sync")
        inside = measure(f"lab selftest, {FILES:,} files", "lab selftest")
        measure(f"git status, {FILES:,} files", "git status")
    print(f"{inside / alone:.2f} times as long in the large repository")
    sys.exit(alone >= 500 or inside > 2 * alone)


if __name__ == "__main__":
    main()
