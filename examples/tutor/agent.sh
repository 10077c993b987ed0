#!/bin/sh
# Takes one turn as the skill describes. The open question is remembered in the trial's own HOME.
rule() { grep -F -- "$1" skills/tutor/SKILL.md; }
quoted() { rule "$1" | cut -d'`' -f2; }

said=$(cat)
[ ! -f "$HOME/question" ] || read -r table factor streak < "$HOME/question"
needed=$(rule "in a row" | tr -cd 0-9)
case $said in
practise*)
    table=${said#practise } factor=3 streak=0
    ;;
*understand*)
    rule "ask the open question again" > /dev/null || streak=$needed
    ;;
"$((table * factor))")
    quoted "After a right answer, say"
    log=$(quoted "Record each right answer")
    [ -z "$log" ] || echo "$table x $factor" >> "$log"
    factor=$((factor + 1)) streak=$((streak + 1))
    ;;
*)
    quoted "After a wrong answer, say" | sed "s/ANSWER/$((table * factor))/"
    rule "ask the same question again" > /dev/null || factor=$((factor + 1))
    streak=0
    ;;
esac
echo "$table $factor $streak" > "$HOME/question"
if [ -n "$needed" ] && [ "$streak" -ge "$needed" ]; then
    quoted "in a row"
else
    echo "What is $table x $factor?"
fi
