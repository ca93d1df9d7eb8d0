# shellcheck shell=bash
# The linter of the release workflow.

need_conda actionlint actionlint
export LAB_TEST_ACTIONLINT=$LAB_TOOLS/actionlint/bin/actionlint
