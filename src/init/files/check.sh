#!/bin/sh
# Prints a skill's problems, one a line, or "sound: PATH". Stdin has the path of its SKILL.md, then any files of its own
# that the text names outside links. Those must be listed, since a path in prose may be only an example.
set -eu
IFS= read -r skill || true
folder=./${skill%"${skill##*/}"}
if [ ! -r "$skill" ]; then
    echo "the file is absent or unreadable"
    exit
fi

findings=$(LC_ALL=C awk '
    NR == 1 { sub(/^\357\273\277/, "") }
    { sub(/[ \t\r]+$/, "") }
    NR == 1 && $0 == "---" { opened = front = 1; next }
    front && $0 == "---" { front = 0; next }
    front {
        if (match($0, /^[^ \t#:]+ *:/)) { key = $0; sub(/ *:.*/, "", key); $0 = substr($0, RLENGTH + 1) }
        if ($0 !~ /^[ \t]*(#.*|""|\047\047|[>|][-+0-9]*)?$/) filled[key] = 1
        next
    }
    match($0, /^[ \t]*(```+|~~~+)/) {
        mark = substr($0, 1, RLENGTH); sub(/^[ \t]*/, "", mark)
        if (fence == "") fence = mark; else if (index(mark, fence) == 1) fence = ""
        next
    }
    fence == "" {
        prose = $0; gsub(/`[^`]*`/, "", prose)
        while (match(prose, /\]\([^()]+\)/)) {
            link = substr(prose, RSTART + 2, RLENGTH - 3); prose = substr(prose, RSTART + RLENGTH)
            sub(/( +["\047]|[#?]).*/, "", link); gsub(/%20/, " ", link); sub(/^\.\//, "", link)
            # Case files are withheld from trials, and placeholders name no file.
            if (link ~ /[.\/]/ && link !~ /^(\/|~|\.\.|evals[.\/])|[:<{$*%]/) print "file " link
        }
    }
    END {
        if (!opened || front) print "problem it does not open with front matter between two --- lines"
        else {
            if (!filled["name"]) print "problem its front matter has no name"
            if (!filled["description"]) print "problem its front matter has no description"
        }
    }
' <"$skill")

named=$(while read -r file || [ -n "$file" ]; do
    if grep -qF -e "$file" <"$skill"; then printf 'file %s\n' "$file"; fi
done)

problems=$(printf '%s\n' "$findings" "$named" | sort -u | while read -r kind text; do
    if [ "$kind" = problem ]; then
        echo "$text"
    elif [ ! -e "$folder$text" ]; then
        printf 'it refers to %s, which is absent or ignored by git\n' "$text"
    fi
done)
printf '%s\n' "${problems:-sound: $skill}"
