"""Times `lab guard` beside python_guard.py, after checking that they decide alike.

Usage: python3 benchmarks/guard.py target/release/lab [PYTHON]

PYTHON runs the peer, and is this interpreter by default. It exits 1 unless Lab is 10 times faster in every case.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import fresh_project, run

SINCE_THE_PROMPT = 30
RUNS = 100


def transcript(path: Path, responses: int) -> Path:
    """Responses of 1 kB with results of 4 kB. The person last spoke SINCE_THE_PROMPT responses ago."""
    with path.open("w") as file:
        for number in range(responses, 0, -1):
            lines: list[object] = [
                {"type": "assistant", "message": {"id": f"msg_{number}", "content": [{"text": "word " * 200}]}},
                {"type": "user", "message": {"content": [{"type": "tool_result", "content": "line\n" * 650}]}},
            ]
            if number % SINCE_THE_PROMPT == 0:
                lines.insert(0, {"type": "user", "message": {"content": "Go on."}})
            file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return path


def median_ms(command: list[str], payload: Path) -> float:
    """From the start of the process to its end. Debian's hyperfine can give no input without a shell."""
    streams = [(os.POSIX_SPAWN_OPEN, 0, payload, os.O_RDONLY, 0), (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    env, times = dict(os.environ), []
    for _ in range(RUNS):
        began = time.perf_counter()
        os.waitpid(os.posix_spawnp(command[0], command, env, file_actions=streams), 0)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def main() -> None:
    lab = str(Path(sys.argv[1]).resolve())
    peer = [
        sys.argv[2] if len(sys.argv) > 2 else sys.executable,
        str(Path(__file__).resolve().with_name("python_guard.py")),
    ]
    ratios = []
    with fresh_project(lab) as top:
        project = os.environ["CLAUDE_PROJECT_DIR"] = os.getcwd()
        Path("package.json").write_text("{}")
        run(lab, "init")
        calls = [
            ("Write, allowed", "Write", {"file_path": f"{project}/src/a.js", "content": "x" * 2000}, False),
            ("Write, denied", "Write", {"file_path": f"{project}/.env", "content": "x"}, True),
            ("Bash, allowed", "Bash", {"command": "npm test 2>&1 | tail -20 && git status --short"}, False),
            ("Bash, denied", "Bash", {"command": "git fetch && git reset --hard origin/main"}, True),
        ]
        for responses in [SINCE_THE_PROMPT, 10_200]:
            session = transcript(top / "session.jsonl", responses)
            print(f"With a transcript of {session.stat().st_size / 1e6:.1f} MB")
            for label, tool, call, denied in calls:
                common = {"hook_event_name": "PreToolUse", "cwd": project, "transcript_path": str(session)}
                payload = top / "payload.json"
                payload.write_text(json.dumps({**common, "tool_name": tool, "tool_input": call}))
                times = []
                for name, guard in [("lab guard", [lab, "guard"]), ("Python", peer)]:
                    answer = subprocess.run(guard, input=payload.read_bytes(), capture_output=True, check=True)
                    if (b'"deny"' in answer.stdout) != denied:
                        sys.exit(f"{name} is wrong on {label}")
                    times.append(median_ms(guard, payload))
                print(f"  {label:16} lab guard {times[0]:5.2f} ms   Python {times[1]:5.2f} ms")
                ratios.append(times[1] / times[0])
    print(f"Lab is {min(ratios):.1f} to {max(ratios):.1f} times faster")
    sys.exit(min(ratios) < 10)


if __name__ == "__main__":
    main()
