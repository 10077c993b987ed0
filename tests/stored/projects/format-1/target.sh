#!/bin/sh
read -r name
echo "$(cat skill/greeting.txt) $name"
