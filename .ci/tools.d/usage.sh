# shellcheck shell=bash
# The other agents' clients; Pi comes with the ledger's tools.

need_npm codex-0.177.4 @openai/codex@0.177.4
LAB_TEST_CODEX=$LAB_TOOLS/codex-0.177.4/node_modules/.bin/codex
need_npm gemini-0.72.0 @google/gemini-cli@0.72.0
LAB_TEST_GEMINI=$LAB_TOOLS/gemini-0.72.0/node_modules/.bin/gemini
need_npm opencode-1.19.5 opencode-ai@1.19.5
LAB_TEST_OPENCODE=$(find "$LAB_TOOLS/opencode-1.19.5" -regex '.*/opencode-linux-\(x64\|arm64\)/bin/opencode')
need_npm copilot-1.0.102 @github/copilot@1.0.102
LAB_TEST_COPILOT=$(find "$LAB_TOOLS/copilot-1.0.102" -regex '.*/copilot-linux-\(x64\|arm64\)/copilot')
export LAB_TEST_CODEX LAB_TEST_GEMINI LAB_TEST_OPENCODE LAB_TEST_COPILOT

# DuckDB and ClickHouse, for the SQL that pools exports.
sql_environment() {
  need_apt python3-venv
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install -q duckdb==2.0.1 chdb==4.6.0
}
once sql-1 sql_environment "$LAB_TOOLS/sql-1"
export LAB_TEST_SQL=$LAB_TOOLS/sql-1/bin/python
