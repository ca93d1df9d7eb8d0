#!/bin/sh
[ "$(seq 3 | sh src/tally.sh)" = 6 ]
