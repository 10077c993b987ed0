#!/bin/sh
# Builds the tool named on stdin, then tries a right and a wrong call.
name=$(cat)
sh app/build.sh || exit 1
[ "$("app/$name" --version)" = "$name 0.1.0" ] || { echo "wrong version line" >&2; exit 1; }
"app/$name" --nonsense
[ $? -eq 64 ] || { echo "a wrong call must exit 64" >&2; exit 1; }
