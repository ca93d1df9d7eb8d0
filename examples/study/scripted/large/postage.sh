#!/bin/sh
# Prints the postage, in cents, for a parcel of $1 grams.
grams=$1
[ "$grams" -le 6000 ] || grams=6000
echo $((300 + grams / 10))
