#!/bin/sh
# Applies the skill's gate rules to the test results on stdin.
awk '
    NR == FNR {
        split($0, quoted, "`")
        if (/is a problem when/) bad[quoted[2]] = 1
        if (/when a problem has priority/) { on_critical = quoted[2]; critical = quoted[4] }
        if (/any other problem/) on_problem = quoted[2]
        if (/^- Otherwise/) otherwise = quoted[2]
        next
    }
    NF { total++ }
    $3 in bad {
        problems = problems (problems ? ", " : "") sprintf("{\"test\": \"%s\", \"priority\": \"%s\"}", $1, $2)
        if ($2 == critical) blocked = 1
    }
    END {
        decision = blocked ? on_critical : problems ? on_problem : otherwise
        printf "{\"total\": %d, \"problems\": [%s], \"decision\": \"%s\"}\n", total, problems, decision
    }
' skills/release-gate/SKILL.md -
