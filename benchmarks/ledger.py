"""Times the brief, `lab why`, `lab check` and the hook over a large ledger, beside git's answers to like questions.

Usage: python3 benchmarks/ledger.py target/release/lab [EVENTS]

Every event is a checkpoint that cites lines, which is the worst case. It needs git and hyperfine.
"""

import json
import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from common import CALLERS, Call, call_all, fresh_project, run, times

FILES = 1000
LINES = 300
TYPES = ["decision", "constraint", "evidence", "failure", "hypothesis", "validation"]
WORDS = ["retry", "batch", "cache", "schema", "timeout", "order", "lock", "index", "queue", "token"]


def source(number: int) -> str:
    return f"src/part{number % 20}/file{number}.rs"


def commit() -> None:
    run("git", "add", "-A")
    run("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "work")


def make_project() -> None:
    for number in range(FILES):
        file = Path(source(number))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"let value_{number}_{line} = step({line});\n" for line in range(LINES)))
    run("git", "init", "-q")
    commit()


def move_on() -> None:
    """Edits a fifth of the files, renames ten and deletes ten."""
    for number in range(0, FILES, 5):
        file = Path(source(number))
        file.write_text("// moved down\n" + file.read_text().replace("step(1", "leap(1"))
    for number in range(1, FILES, 100):
        Path(source(number)).rename(source(number).replace("file", "renamed"))
        Path(source(number + 1)).unlink()
    commit()


def checkpoints(count: int) -> Iterator[Call]:
    chance = random.Random(6)
    for number in range(count):
        first = chance.randint(1, LINES - 10)
        params: dict[str, object] = {
            "project": os.getcwd(),
            "context": {"session": f"session-{number // 500}"},
            "type": chance.choice(TYPES),
            "summary": f"Note {number}: " + " ".join(chance.choices(WORDS, k=12)),
            "relatedFiles": [f"{source(chance.randrange(FILES))}:{first}-{first + 9}"],
        }
        yield "record_checkpoint", params


def hook_cpu(lab: str, event: str, tool: str) -> float:
    """The milliseconds of CPU of one hook call and of the daemon's answer. Each is a new session's, on another file."""
    daemon = Path(f"/proc/{json.loads(run(lab, 'daemon', 'status', '--json'))['pid']}/stat")

    def spent() -> float:
        hooks, ticks = resource.getrusage(resource.RUSAGE_CHILDREN), daemon.read_text().split()[13:15]
        return hooks.ru_utime + hooks.ru_stime + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    files, before = [number for number in range(0, FILES, 3) if Path(source(number)).exists()], spent()
    for number in files:
        call = {"hook_event_name": event, "tool_name": tool, "tool_input": {"file_path": source(number)}}
        payload = json.dumps(call | {"session_id": f"{tool}-{number}", "cwd": os.getcwd()})
        told = subprocess.run([lab, "hook"], input=payload, check=True, capture_output=True, text=True).stdout
        if tool == "Read" and "Note" not in told:
            raise RuntimeError(f"nothing was told of {source(number)}")
    return (spent() - before) / len(files) * 1000


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    events = int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    with fresh_project(lab) as top:
        make_project()
        began = time.perf_counter()
        call_all(lab, checkpoints(events))
        print(f"{events / (time.perf_counter() - began):,.0f} checkpoints a second from {CALLERS} callers")
        move_on()
        print(json.loads(run(lab, "comprehension", "status", "--json"))["total"], "events")
        # A search waits until the index is whole, so that nothing is timed while it is being filled.
        run(lab, "search", "note", "0")
        renamed = source(1).replace("file", "renamed")
        Path(source(7)).write_text("// moved down\n" + Path(source(7)).read_text())
        for label, command in [
            ("the brief", f"{lab} comprehension brief"),
            ("lab why, an edited file", f"{lab} why {source(5)}"),
            ("lab why, a line of it", f"{lab} why {source(5)}:150"),
            ("lab why, a line of a renamed file", f"{lab} why {renamed}:150"),
            ("lab why, a folder of 50 files", f"{lab} why src/part5"),
            ("lab search, one match", f"{lab} search note {events - 1}"),
            ("lab check, an edited file", f"{lab} check"),
            ("git log -L, the same line", f"git log -L150,150:{source(5)}"),
            ("grep -r over the events.jsonl files", f"grep -r --include=*.jsonl {source(5)} {top}/lab/ledger"),
        ]:
            taken = times(command, 40)
            print(f"{label:38} median {taken[20]:6.1f} ms   slowest {taken[-1]:6.1f} ms")
        for event, tool in [
            ("PostToolUse", "Other"),
            ("PostToolUse", "Read"),
            ("PreToolUse", "Edit"),
            ("PostToolUse", "Edit"),
        ]:
            print(f"the hook, {event} {tool:15} {hook_cpu(lab, event, tool):6.1f} ms of CPU")


if __name__ == "__main__":
    main()
