# shellcheck shell=bash
# The Pi coding agent.

need_npm pi-1.11.0 @earendil-works/pi-coding-agent@1.11.0
export LAB_TEST_PI=$LAB_TOOLS/pi-1.11.0/node_modules/.bin/pi
