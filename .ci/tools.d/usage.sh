# shellcheck shell=bash
# The other agent whose sessions `lab usage` reads; Pi comes with the ledger's tools.

need_npm codex-0.177.4 @openai/codex@0.177.4
LAB_TEST_CODEX=$LAB_TOOLS/codex-0.177.4/node_modules/.bin/codex
export LAB_TEST_CODEX
