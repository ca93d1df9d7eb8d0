# shellcheck shell=bash
# The older runtime that the runner must build for, and the third compiler whose errors get causes.

need_conda dotnet-8 dotnet-sdk=8.0.408
export LAB_TEST_DOTNET8=$LAB_TOOLS/dotnet-8/lib/dotnet

need_npm typescript-7.1.2 typescript@7.1.2
export LAB_TEST_TSC=$LAB_TOOLS/typescript-7.1.2/node_modules/.bin/tsc
