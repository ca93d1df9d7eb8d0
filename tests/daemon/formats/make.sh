#!/usr/bin/env bash
# Writes N.db, a database of the present format. The test moves its paths from /tmp/lab-format to its own folder.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
top=/tmp/lab-format
mkdir "$top" "$top/project" "$top/bin"
# A watch remembers PATH, which must not name this checkout.
cp "$(command -v lab)" "$top/bin"
export PATH=$top/bin:/usr/bin:/bin
export HOME=$top/home LAB_HOME=$top/lab CLAUDE_CONFIG_DIR=$top/claude CLAUDE_CODE_SESSION_ID=s1 TZ=UTC
trap 'lab daemon stop; rm -rf "$top"' EXIT
cd "$top/project"

respond() {
  mkdir -p "$CLAUDE_CONFIG_DIR/projects/shop"
  jq -nc --arg id "$1" --arg command "$2" --arg cwd "$PWD" --arg now "$(date -u +%FT%T.%3NZ)" '{
    type: "assistant", sessionId: "s1", cwd: $cwd, timestamp: $now,
    message: {id: "msg_\($id)", model: "claude-opus-5",
      content: [{type: "tool_use", id: "toolu_\($id)", name: "Bash", input: {command: $command}}],
      usage: {input_tokens: 1, cache_creation_input_tokens: 20, cache_read_input_tokens: 300, output_tokens: 4000}}
  }' >>"$CLAUDE_CONFIG_DIR/projects/shop/s1.jsonl"
}

cp -r "$here/../../../examples/harness/." .
lab watch

printf '[build]\ncommand = "sh build.sh"\n[run]\ncommand = "echo PASS A"\n' >lab.toml
echo 'echo "Muro.cs(3,9): error CS1002: ; expected"; exit 1' >build.sh
respond 1 'lab inicio ELM-01'
lab inicio ELM-01 -dificultad 3
lab build ELM-01 || true
lab intervencion ELM-01 "señaló el punto y coma"
echo true >build.sh
lab build ELM-01 && lab run ELM-01
respond 2 'lab fin ELM-01'
lab fin ELM-01
lab corregir ELM-01 esfuerzo=high --motivo "set by hand"

guess=$(lab checkpoint hypothesis "The limit is 5" --json | jq -r .id)
lab checkpoint constraint "El límite es 3" --supersedes "$guess" --file build.sh:1
lab rpc record_checkpoint '{"type": "validation", "summary": "Passes", "evidence": ["run-4"], "request_id": "r1"}'

mkdir -p "$top/suite/A/base"
printf '[check]\ncommand = "test -e done"\n' >"$top/suite/suite.toml"
echo 'difficulty = 1' >"$top/suite/A/task.toml"
echo 'Make a file named done.' | tee "$top/suite/A/statement.md" >"$top/suite/A/base/README"
lab bench run "$top/suite" --agent 'touch done' --yes

cp -r "$here/../../../examples/study" "$top" && cd "$top/study"
for task in small medium large; do
  lab study prepare "tasks/$task.json" "work/$task"
  cp "scripted/$task/postage.sh" "work/$task"
  lab study import-run "tasks/$task.json" "work/$task" "scripted/$task/events.jsonl" "runs/$task"
  lab study register-artifacts "runs/$task" "scripted/$task/"{current,post-hoc,runtime}.json scripted/metadata.json
  lab study audit-run "runs/$task" "scripted/$task/audit.json"
done
lab study gate gate.json runs/*
lab study formative first R1 runs/*
for packet in first/reviewer/packets/*; do
  lab study review-start "$packet" && lab study review-finish "$packet" scripted/answers.json
done

lab backup "$top/saved.db"
format=$(od -An -tu1 -j63 -N1 "$top/saved.db" | tr -d ' ')
cp --no-clobber "$top/saved.db" "$here/$format.db"
cp --no-clobber first/reviewer/assignment.json "$here/$format.assignment.json"
