# shellcheck shell=bash
# uv starts hooks in one test, and brings the Python linter and type checker.
need_conda uv uv
export LAB_TEST_UV=$LAB_TOOLS/uv/bin/uv
