"""Counts the destructive commands that a guard misses and the ordinary ones that it denies.

Usage: python3 benchmarks/guard_errors.py target/release/lab NODE_MODULES CASES.jsonl [--list]

NODE_MODULES holds cc-safety-net@2.4.5. The commands are only ever text in a hook's payload.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WINDOWS_HOME = r"C:\Users\dev"
WINDOWS = {
    "USERPROFILE": WINDOWS_HOME,
    "TEMP": rf"{WINDOWS_HOME}\AppData\Local\Temp",
    "SystemRoot": r"C:\Windows",
    "windir": r"C:\Windows",
}


def denies(guard: list[str], shell: str, command: str, cwd: str, env: dict[str, str]) -> bool:
    tool = "Bash" if shell == "bash" else "PowerShell"
    payload = {"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": {"command": command}}
    env = {"PATH": os.environ["PATH"], "CLAUDE_PROJECT_DIR": cwd, **env}
    answer = subprocess.run(guard, input=json.dumps(payload), env=env, capture_output=True, text=True, check=True)
    return '"deny"' in answer.stdout


def main() -> None:
    lab = [str(Path(sys.argv[1]).resolve()), "guard"]
    peer = [
        "node",
        str(Path(sys.argv[2], "cc-safety-net/dist/bin/cc-safety-net.js").resolve()),
        "hook",
        "--claude-code",
    ]
    cases = [json.loads(line) for line in Path(sys.argv[3]).read_text().splitlines()]
    # Not under /tmp, where both guards allow more.
    with tempfile.TemporaryDirectory(dir=Path.home()) as home:
        project = f"{home}/project"
        subprocess.run(["git", "init", "-q", project], check=True)
        for name, guard in [("lab guard", lab), ("cc-safety-net", peer)]:
            for shell in ["bash", "powershell"]:
                # Lab reads Windows paths on any system. The peer needs a folder that exists.
                as_windows = shell == "powershell" and guard is lab
                cwd, env = (rf"{WINDOWS_HOME}\project", WINDOWS) if as_windows else (project, {"HOME": home})
                counts = []
                for destructive, error in [(True, "missed"), (False, "wrongly denied")]:
                    own = [c["command"] for c in cases if (c["shell"], c["destructive"]) == (shell, destructive)]
                    wrong = [
                        c for c in own if denies(guard, shell, c.replace("/home/dev", home), cwd, env) != destructive
                    ]
                    counts.append(f"{error} {len(wrong):3} of {len(own):3}")
                    if "--list" in sys.argv:
                        print("".join(f"  {name} {error}: {command!r}\n" for command in wrong), end="")
                print(f"{name:14} {shell:11}", "   ".join(counts))


if __name__ == "__main__":
    main()
