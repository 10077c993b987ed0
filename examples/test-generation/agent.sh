#!/bin/sh
# Writes the tests that the skill asks for, for the script named on stdin.
name=$(cat)
mkdir -p tests
awk -v script="src/$name.sh" '
    /^# Rule:/ { limit = $4; high = $6 + 0; low = $8 }
    /^- Test one below/ { points[++count] = limit - 1 }
    /^- Test the limit itself/ { points[++count] = limit }
    /^- Test far above/ { points[++count] = limit * 10 }
    /^- Exit with/ { split($0, quoted, "`"); code = quoted[2] }
    END {
        for (i = 1; i <= count; i++)
            printf "[ \"$(sh %s %d)\" = %d ] || exit %d\n", script, points[i], (points[i] >= limit ? high : low), code
    }
' "src/$name.sh" skills/write-tests/SKILL.md > "tests/$name.sh"
echo "Wrote tests/$name.sh"
