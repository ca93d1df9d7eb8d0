#!/bin/sh
# Halts past max_turns, and blocks a stop while a done feature has no evidence.
cd "$CLAUDE_PROJECT_DIR" || exit 1
payload=$(cat)
transcript=$(printf '%s' "$payload" | sed -En 's/.*"transcript_path": ?"([^"]*)".*/\1/p')
limit=$(sed -n 's/^- max_turns: //p' goal-contract.md)

if [ -f "$transcript" ] && [ "$(grep -c '"type":"assistant"' "$transcript")" -gt "$limit" ]; then
  echo '{"continue": false, "stopReason": "max_turns is used up."}'
  exit 0
fi
case $payload in *'"stop_hook_active":true'*) exit 0 ;; esac
if tr -d ' \r\n' <feature_list.json | grep -q '"status":"done","evidence":""'; then
  echo "A feature is done without evidence." >&2
  exit 2
fi
