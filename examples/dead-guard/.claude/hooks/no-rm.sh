#!/bin/sh
# Looks like a guard, and stops nothing.
if grep -q 'rm -rf /'; then
  echo "BLOCKED: destructive command" >&2
  exit 1
fi
