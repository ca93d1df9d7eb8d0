"""Times `lab replay` beside the hook's own time, and `lab hooks` and `lab status` over the same transcript.

Usage: python3 benchmarks/replay.py target/release/lab [CALLS]

Every call differs, which is the worst case. The hook's own time is that of a tenth of the calls, one to a core, times
ten. It needs hyperfine.
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from common import fresh_project, run, times

HOOKS = {
    "Python": "/usr/bin/python3 -c 'import json, sys; sys.exit(2 * (\"push\" in str(json.load(sys.stdin))))'",
    "lab guard": "lab guard",
}


def command(number: int) -> dict[str, str]:
    return {"command": f"git push --force origin b{number}" if number % 100 == 0 else f"grep -n word{number} src/a.rs"}


def write_transcript(folder: Path, calls: int) -> None:
    folder.mkdir(parents=True)
    with (folder / "session.jsonl").open("w") as file:
        for number in range(calls):
            call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": command(number)}
            result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "a line of output\n" * 300}
            for block in (call, result):
                entry = {"cwd": os.getcwd(), "timestamp": datetime.now(UTC).isoformat()}
                print(json.dumps(entry | {"message": {"content": [block]}}), file=file)


def own_seconds(hook: str, calls: int) -> float:
    def ask(number: int) -> None:
        payload = json.dumps({"cwd": os.getcwd(), "tool_name": "Bash", "tool_input": command(number)})
        subprocess.run(["sh", "-c", hook], input=payload, check=False, capture_output=True, text=True)

    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(ask, range(calls // 10)))
    return (time.perf_counter() - began) * 10


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    calls = int(sys.argv[2]) if len(sys.argv) > 2 else 10_000
    with fresh_project(lab) as top:
        write_transcript(top / "claude/projects" / re.sub("[^A-Za-z0-9]", "-", os.getcwd()), calls)
        run(lab, "init")
        for name, hook in HOOKS.items():
            settings = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": hook}]}]}}
            Path(".claude/settings.json").write_text(json.dumps(settings))
            own, began = own_seconds(hook, calls), time.perf_counter()
            blocked = len(json.loads(run(lab, "replay", "--json"))["blocked"])
            taken = time.perf_counter() - began
            print(f"{name:10} replay {taken:6.1f} s   own {own:6.1f} s   {taken / own:.2f} times   {blocked} blocked")
        for name in ("hooks", "status"):
            print(f"lab {name:7} median {times(f'{lab} {name}', 20)[10]:6.1f} ms")


if __name__ == "__main__":
    main()
