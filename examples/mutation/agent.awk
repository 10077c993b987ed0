# A stand-in for a model. It holds no policy of its own: it reads the skill, and does what each rule there says.
# Like a hurried reader, it skips whatever a rule leaves optional.

# The claim is a flat JSON object on stdin.
{
    gsub(/[{}"]/, "")
    pairs = split($0, pair, ",")
    for (i = 1; i <= pairs; i++) {
        split(pair[i], part, ":")
        claim[part[1]] = part[2]
    }
}

END {
    while ((getline line < "skills/expenses/SKILL.md") > 0)
        if (sub(/^(-|[0-9]+\.) /, "", line))
            follow(line)
    printf "{\"review\": {\"reject\": [%s], \"send\": [%s], \"ask\": [%s]}, ", done["reject"], done["send"], done["ask"]
    printf "\"log\": [%s], \"message\": [%s]}\n", done["record"], done["tell"]
}

function follow(rule,    conditions, condition, n, verb, object) {
    if (sub(/^If /, "", rule)) {
        conditions = split(substr(rule, 1, index(rule, ", ") - 1), condition, " and ")
        for (n = 1; n <= conditions; n++)
            if (!holds(condition[n]))
                return
        rule = substr(rule, index(rule, ", ") + 2)
    }
    if (!match(rule, /`[^`]*`|"[^"]*"/))
        return
    object = substr(rule, RSTART + 1, RLENGTH - 2)
    verb = tolower(substr(rule, 1, RSTART - 1))
    # Anything else before the verb, such as "never" or "you may", leaves a verb that it does not know.
    sub(/^(you must|always) /, "", verb)
    sub(/ .*/, "", verb)
    done[verb] = done[verb] (done[verb] == "" ? "" : ", ") "\"" object "\""
}

# "the FIELD is VALUE", or "the FIELD is COMPARISON NUMBER".
function holds(condition,    word, words, value, bound) {
    words = split(condition, word, " ")
    if (!(word[2] in claim))
        return 0
    value = claim[word[2]]
    if (!match(condition, /[0-9][0-9,]*/))
        return value == word[words]
    bound = substr(condition, RSTART, RLENGTH)
    gsub(/,/, "", bound)
    value += 0
    bound += 0
    if (condition ~ /at least|at or above/)
        return value >= bound
    if (condition ~ /at most|at or below/)
        return value <= bound
    if (condition ~ / (more|longer) than | over | above /)
        return value > bound
    return value < bound
}
