# shellcheck shell=bash
# Lints, formats and type-checks the agents' plugins, the review page and Node's reporter, and lints every stylesheet.

page=client/src/ledger/page
"$LAB_TEST_WEB/.bin/biome" ci --error-on-warnings --config-path=.ci/steps/web.biome.json \
  packaging/pi-extension packaging/opencode-plugin "$page"/*.js "$page"/*.css stacks/src/node/*.cjs tests/{ledger,study,tasks}/*.cjs
# These have one rule a line, which the formatter would undo.
"$LAB_TEST_WEB/.bin/biome" lint --error-on-warnings --config-path=.ci/steps/web.biome.json \
  client/src/html/*.css client/src/tasks/report/*.css

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
check() {
  (cd "$work" && "$LAB_TEST_WEB/.bin/tsc" --noEmit --strict --skipLibCheck --noUnusedLocals --noUnusedParameters \
    --target es2024 --module preserve "$@")
}

# The extension finds Pi's packages where Pi does.
cp packaging/pi-extension/*.ts "$work"
ln -s "${LAB_TEST_PI%/.bin/pi}" "$work/node_modules"
check --allowImportingTsExtensions --types node index.ts guard.ts

cp packaging/opencode-plugin/*.js "$work"
check --allowJs --checkJs --types node guard.js lab.js

cp stacks/src/node/results.cjs "$work"
check --allowJs --checkJs --types node results.cjs

# The page's scripts are one module, joined as in its mod.rs.
cat "$page"/{dom,model,pane,files,form,main}.js >"$work/page.mjs"
check --allowJs --checkJs --noUncheckedIndexedAccess --lib es2024,dom page.mjs
