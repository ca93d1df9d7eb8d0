#!/bin/sh
# Applies hands_off and fair_game of goal-contract.md to the editing tools.
set -f
path=$(sed -En 's/.*"(file|notebook)_path": ?"([^"]*)".*/\2/p' | sed 's|\\\\|/|g')
path=${path#"$CLAUDE_PROJECT_DIR"/}

listed() {
  globs=$(sed -n "s/^- $1: //p" "$CLAUDE_PROJECT_DIR/goal-contract.md" | tr -d '`,')
  for glob in $globs; do
    # shellcheck disable=SC2254 # the contract's globs are meant as patterns
    case $path in *..*) ;; $glob) return 0 ;; esac
  done
  return 1
}

if listed hands_off || ! listed fair_game; then
  echo "$path is out of scope: see goal-contract.md." >&2
  exit 2
fi
