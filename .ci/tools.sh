# shellcheck shell=bash
# Installs the outside programs that the tests drive, each at a pinned version, and puts them
# on PATH. Source it from Bash on Debian, as root. A second run installs nothing.

LAB_TOOLS=${LAB_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/lab-tools}
mkdir -p "$LAB_TOOLS"

# need_apt PACKAGE...
need_apt() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# once FOLDER COMMAND...: runs COMMAND unless it has already filled $LAB_TOOLS/FOLDER.
once() {
  local folder=$LAB_TOOLS/$1
  shift
  [ -e "$folder/.installed" ] && return
  rm -rf "$folder"
  "$@" >&2 && touch "$folder/.installed"
}

# need_conda FOLDER SPEC...
need_conda() { once "$1" micromamba create -q -y -p "$LAB_TOOLS/$1" -c conda-forge "${@:2}"; }

# need_npm FOLDER SPEC...
need_npm() { once "$1" npm install --prefix "$LAB_TOOLS/$1" --ignore-scripts --no-audit --no-fund --loglevel=error "${@:2}"; }

need_apt gcc git jq procps python3 iproute2 shellcheck

need_conda node-22 nodejs=22
export PATH=$LAB_TOOLS/node-22/bin:$PATH

need_npm claude-2.1.358 @anthropic-ai/claude-code@2.1.358
LAB_TEST_CLAUDE=$(echo "$LAB_TOOLS"/claude-2.1.358/node_modules/@anthropic-ai/claude-code-linux-*64/claude)
export LAB_TEST_CLAUDE

need_conda dotnet-10 dotnet-sdk=10.0.401
export DOTNET_ROOT=$LAB_TOOLS/dotnet-10/lib/dotnet
export PATH=$DOTNET_ROOT:$PATH
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1

need_conda pwsh-7.6 powershell=7.6
export LAB_TEST_PWSH=$LAB_TOOLS/pwsh-7.6/bin/pwsh

need_apt chromium

for extra in "$(dirname "${BASH_SOURCE[0]}")"/tools.d/*.sh; do
  # shellcheck source=/dev/null
  if [ -e "$extra" ]; then . "$extra"; fi
done
