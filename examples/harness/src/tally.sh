#!/bin/sh
sum=0
while read -r number && [ -n "$number" ]; do sum=$((sum + number)); done
echo "$sum"
