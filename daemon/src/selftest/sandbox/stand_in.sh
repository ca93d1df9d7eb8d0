#!/bin/sh
# Stands in for a build or network tool: it notes its name and does nothing.
tool=${0##*/}
case $tool in
  npx | uv | uvx | bunx)
    # These also start hooks, so they are real unless they start another tool that has a stand-in.
    real=yes
    for word in "$1" "$2" "$3"; do
      case $word in */* | '' | .*) continue ;; sync | pip | build | add) real=no ;; esac
      [ -e "${0%/*}/$word" ] && real=no
    done
    if [ "$real" = yes ]; then
      program=$(PATH=${PATH#*"${0%/*}":} command -v "$tool") && exec "$program" "$@"
      echo "$tool: not found" >&2
      exit 127
    fi
    ;;
esac
echo "$tool" >>"$LAB_STAND_IN_LOG"
exit "$LAB_STAND_IN_EXIT"
