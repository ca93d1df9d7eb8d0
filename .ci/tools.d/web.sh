# shellcheck shell=bash
# What drives the review page in Chromium, and what checks its script and the Pi extension.

need_npm web-1 playwright-core@1.66.1 typescript@7.1.2 @biomejs/biome@2.6.12
export LAB_TEST_WEB=$LAB_TOOLS/web-1/node_modules
