#!/bin/sh
prompt=$(cat)
marker=$(printf '%s\n' "$prompt" | grep -o 'VERDICT-[0-9a-f]*' | head -n 1)
case $prompt in
*"Hello Bo"*) echo "$marker {\"score\": 1, \"quotes\": [\"Hello Bo\"]}" ;;
*) echo "$marker {\"score\": 0}" ;;
esac
