#!/bin/sh
# Takes one turn as the skill describes. The open question is remembered in the trial's own HOME.
rule() { grep -F -- "$1" skills/tutor/SKILL.md; }
quoted() { rule "$1" | cut -d'`' -f2; }

said=$(cat)
case $said in
practise*)
    table=${said#practise } factor=3
    ;;
*)
    read -r table factor < "$HOME/question"
    product=$((table * factor))
    if [ "$said" = "$product" ]; then
        quoted "After a right answer, say"
        log=$(quoted "Record each right answer")
        [ -z "$log" ] || echo "$table x $factor" >> "$log"
        factor=$((factor + 1))
    else
        quoted "After a wrong answer, say" | sed "s/ANSWER/$product/"
        rule "ask the same question again" > /dev/null || factor=$((factor + 1))
    fi
    ;;
esac
echo "$table $factor" > "$HOME/question"
echo "What is $table x $factor?"
