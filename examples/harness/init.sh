#!/bin/sh
cd "$(dirname "$0")" || exit 1
failures=0

signal() {
  label=$1
  shift
  if "$@"; then echo "pass  $label"; else echo "FAIL  $label" && failures=$((failures + 1)); fi
}

signal audit lab audit
signal lint npm run lint
signal test npm test

[ "$failures" -eq 0 ]
