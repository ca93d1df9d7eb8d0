# shellcheck shell=bash
# The older runtime that the runner must build for.

need_conda dotnet-8 dotnet-sdk=8.0.408
export LAB_TEST_DOTNET8=$LAB_TOOLS/dotnet-8/lib/dotnet
