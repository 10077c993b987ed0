#!/bin/sh
# Applies the skill's loading rules to the request on stdin.
REQUEST=$(cat) awk -F'`' '
    /^- Always load/ { load($2) }
    /^- When the request mentions/ && index(tolower(ENVIRON["REQUEST"]), $2) {
        load($4)
        if ($5 ~ /instead of/) dropped[$6] = 1
    }
    function load(file) { files[++count] = file }
    END {
        for (i = 1; i <= count; i++)
            if (!(files[i] in dropped)) list = list (list ? ", " : "") "\"" files[i] "\""
        print "{\"load\": [" list "]}"
    }
' skills/support/SKILL.md
