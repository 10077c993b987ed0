#!/bin/sh
# Applies the skill's rules to the file whose path is on stdin.
awk -F'`' '
    NR == FNR {
        if (/^- Ignore lines/) comment = $2
        if (/^- Report/) { sign[++rules] = $2; name[rules] = $4; unless[rules] = $6 }
        next
    }
    comment != "" && index($0, comment) == 1 { next }
    {
        for (i = 1; i <= rules; i++)
            if (index($0, sign[i]) && !(unless[i] != "" && index($0, unless[i])))
                found = found (found ? ", " : "") sprintf("{\"rule\": \"%s\", \"line\": %d}", name[i], FNR)
    }
    END { print "{\"findings\": [" found "]}" }
' skills/review/SKILL.md "$(cat)"
