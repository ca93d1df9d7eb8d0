#!/bin/sh
# A parcel of $1 grams must cost $2.
[ "$(sh postage.sh "$1")" = "$2" ]
