# A stand-in for an agent. It takes every rule from the skill's text, so an edit there changes its answers.
match($0, /\$[0-9]+/) { order = substr($0, RSTART + 1) + 0 }

END {
    while ((getline rule < "FOLDER/shipping/SKILL.md") > 0) {
        if (!match(rule, /ships for \$/)) continue
        fee = substr(rule, RSTART + RLENGTH) + 0
        least = match(rule, /order of \$/) ? substr(rule, RSTART + RLENGTH) + 0 : 0
        if (order >= least) {
            print "$" fee
            exit
        }
    }
    print "No rule fits."
}
