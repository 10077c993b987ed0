#!/bin/sh
# Plays the user of suite.toml. Each call gets the instructions and the whole conversation on stdin.
prompt=$(cat)
found() { printf '%s\n' "$prompt" | sed -n "s/$1/\\1/p" | tail -n 1; }

if [ -n "$(found '^\(Landed\|The checks fail\).*')" ]; then
    found '^\(DONE-[0-9a-f]*\)$'
else
    echo "Number $(found '.*You mean pull request \([0-9]*\).*')."
fi
