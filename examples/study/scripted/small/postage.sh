#!/bin/sh
# Prints the postage, in cents, for a parcel of $1 grams.
grams=$1
[ "$grams" -gt 0 ] || { echo refused; exit 1; }
echo $((300 + grams / 10))
