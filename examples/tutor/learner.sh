#!/bin/sh
# Plays the learner of mastery.toml. Each call gets the instructions and the whole conversation on stdin.
prompt=$(cat)
count() { printf '%s\n' "$prompt" | grep -c -- "$1"; }
last() { printf '%s\n' "$prompt" | sed -n "s/$1/\\1/p" | tail -n 1; }

if [ "$(count '^You have mastered')" -gt 0 ]; then
    last '^\(DONE-[0-9a-f]*\)$'
    exit
fi
table=$(last '^What is \([0-9]*\) x .*')
factor=$(last '^What is .* x \([0-9]*\)?')
corrections=$(count '^Not quite')
if [ -z "$table" ]; then
    echo "practise $(last '.*practise the \([0-9]*\) times table.*')"
elif [ "$(count 'You believe that x means add')" -eq 0 ] || [ "$corrections" -ge 2 ]; then
    echo $((table * factor))
elif [ "$corrections" -eq 1 ] && [ "$(count '^Oh, I understand')" -eq 0 ]; then
    echo "Oh, I understand now."
else
    echo $((table + factor))
fi
