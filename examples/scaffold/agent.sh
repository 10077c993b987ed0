#!/bin/sh
# Writes each of the skill's code blocks to the file named above it, for the tool named on stdin.
name=$(cat)
mkdir -p app
awk -v name="$name" '
    /^## / { file = $2 }
    /^```/ { inside = !inside; next }
    inside { gsub(/NAME/, name); print > file }
' skills/new-tool/SKILL.md
echo "Created $name"
