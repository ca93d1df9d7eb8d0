#!/bin/sh
# Prints the postage, in cents, for a parcel of $1 grams.
grams=$1
steps=$(((grams + 9) / 10))
echo $((300 + steps))
