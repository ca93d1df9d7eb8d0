"""Counts the recent commits of a repository that the guard of a new `lab init` would have stopped.

Usage: python3 benchmarks/guard_commits.py target/release/lab REPOSITORY...

Each file that one of the last 200 commits touched is put to the guard as a Write. Nothing of the repository runs.
"""

import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from common import run

COMMITS = 200


@cache
def denial(lab: str, project: str, file: str) -> str:
    payload = json.dumps({"cwd": project, "tool_name": "Write", "tool_input": {"file_path": f"{project}/{file}"}})
    return subprocess.run([lab, "guard"], input=payload, env={}, check=True, capture_output=True, text=True).stdout


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    for repository in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as project:
            run("git", "clone", "-q", "--shared", repository, project)
            subprocess.run([lab, "init", project], env={}, check=True, capture_output=True)
            log = run("git", "-C", project, "log", f"-{COMMITS}", "--no-merges", "--name-only", "--format=%x00")
            commits = [[denial(lab, project, file) for file in own.splitlines() if file] for own in log.split("\0")[1:]]
            hands_off = sum(any("hands_off" in reason for reason in own) for own in commits)
            other = sum(any(reason and "hands_off" not in reason for reason in own) for own in commits)
            print(f"{repository}: {len(commits)} commits, {hands_off} hands_off, {other} denied otherwise")


if __name__ == "__main__":
    main()
