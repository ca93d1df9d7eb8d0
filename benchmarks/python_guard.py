"""The peer in guard.py: the checks of `lab guard`, as one would write them in Python with speed in mind.

It imports little and reads the transcript from its end. It splits the shell with shlex where Lab parses it.
"""

import fnmatch
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator

BLOCK = 1 << 16


def lines_backwards(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        end, cut = file.seek(0, os.SEEK_END), b""
        while end > 0:
            start = file.seek(max(0, end - BLOCK))
            cut, *lines = (file.read(end - start) + cut).split(b"\n")
            yield from reversed(lines)
            end = start
        yield cut


def turns(transcript: str, limit: int) -> int:
    ids: set[str] = set()
    for line in lines_backwards(transcript):
        if not line or b'"type":"tool_result"' in line[:512]:
            continue
        entry = json.loads(line)
        if entry["type"] == "user" or len(ids) > limit:
            break
        ids.add(entry["message"]["id"])
    return len(ids)


def out_of_scope(path: str, root: str, contract: dict[str, str]) -> bool:
    inside = os.path.relpath(os.path.realpath(path), root)

    def listed(key: str) -> bool:
        return any(fnmatch.fnmatch(inside, glob.lstrip("/")) for glob in re.findall("`([^`]+)`", contract[key]))

    return inside.startswith((".claude/", "goal-contract.md")) or listed("hands_off") or not listed("fair_game")


def objection(command: str, root: str, contract: dict[str, str]) -> str | None:
    words: list[str] = []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for word in [*lexer, ";"]:
        if words[-1:] in ([">"], [">>"]) and out_of_scope(word, root, contract):
            return f"{word} is out of scope"
        if word not in (";", "&&", "||", "|", "&"):
            words += [] if word in ("sudo", "env", "xargs") else [word]
            continue
        paths = (os.path.realpath(os.path.expanduser(path)) for path in words[1:] if path[0] != "-")
        if words[:1] == ["rm"] and any(not path.startswith(f"{root}/") for path in paths):
            return "this deletes outside the project"
        if words[:1] == ["git"] and {"--hard", "--force", "-f"} & set(words):
            return "this discards work"
        words = []
    return None


def main() -> None:
    payload = json.load(sys.stdin)
    root, call = os.environ["CLAUDE_PROJECT_DIR"], payload["tool_input"]
    with open(f"{root}/goal-contract.md") as file:
        contract = dict(re.findall(r"^- (\w+): (.*)", file.read(), re.MULTILINE))
    limit = int(contract["max_turns"])
    if turns(payload["transcript_path"], limit) > limit:
        reason: str | None = "past max_turns"
    elif "command" in call:
        reason = objection(call["command"], root, contract)
    else:
        reason = "out of scope" if out_of_scope(call["file_path"], root, contract) else None
    if reason:
        denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": denial}))


if __name__ == "__main__":
    main()
