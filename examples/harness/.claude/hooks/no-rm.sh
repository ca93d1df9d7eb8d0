#!/bin/sh
# Refuses a recursive rm of an absolute path or of the home folder.
if grep -Eq '"command": ?"[^"]*rm +(-[a-z-]+ +)*-[a-z-]*r[a-z]* +(-[a-z-]+ +)*[/~]'; then
  echo "Delete only paths inside the project." >&2
  exit 2
fi
