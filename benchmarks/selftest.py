"""Times a selftest of examples/harness, alone and in a repository of 50,000 files, and one of three Python hooks.

Usage: python3 benchmarks/selftest.py target/release/lab

It exits 1 if the first takes 0.78 s or more, the second more than twice as long, or the third more than 1.5 times
what its hooks take by themselves on all cores. It needs git and hyperfine.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import fresh_project, run, times

FILES = 50_000
GUARDS = [
    ("Bash", "command", [r"rm\s+-rf", r"sudo\s", r"chmod\s+777", r"DROP\s+TABLE"]),
    ("Bash", "command", [r"push.*--force", r"reset\s+--hard", r"--no-verify"]),
    ("Read|Edit|Write", "file_path", [r"\.env$", r"package-lock\.json$"]),
]
GUARD = """import json, re, sys
text = json.load(sys.stdin)["tool_input"].get("FIELD", "")
DENIED = LIST
if any(re.search(pattern, text) for pattern in DENIED):
    print("Blocked.", file=sys.stderr)
    sys.exit(2)
"""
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


def beside_its_hooks(lab: str) -> float:
    """How many times longer the whole catalogue takes than the same number of runs of the hooks alone."""
    hooks = []
    for number, (matcher, field, patterns) in enumerate(GUARDS):
        script = Path(f".claude/hooks/guard{number}.py")
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(GUARD.replace("FIELD", field).replace("LIST", json.dumps(patterns, indent=1)))
        hooks.append({"matcher": matcher, "hooks": [{"type": "command", "command": f"{sys.executable} {script}"}]})
    Path(".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": hooks}}))
    runs = json.loads(run(lab, "selftest", "--json"))["hook_runs"]
    whole = measure("three Python hooks", "lab selftest")
    payload = json.dumps({"tool_input": {"command": "ls", "file_path": "a.txt"}})

    def once(number: int) -> None:
        line = f"{sys.executable} .claude/hooks/guard{number % len(GUARDS)}.py"
        subprocess.run(line, shell=True, input=payload, text=True, check=True)

    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(once, range(runs * 5)))
    alone = (time.perf_counter() - began) * 1000 / 5
    print(f"their {runs} runs by themselves: {alone:.1f} ms, so Lab takes {whole / alone:.2f} times that")
    return whole / alone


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
    with fresh_project(lab):
        overhead = beside_its_hooks(lab)
    sys.exit(alone >= 780 or inside > 2 * alone or overhead > 1.5)


if __name__ == "__main__":
    main()
