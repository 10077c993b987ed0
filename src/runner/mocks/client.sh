#!/bin/bash -p
# Passes the calls of one mocked command or MCP server to trialrun. It runs no other program, so that it works whatever
# the trial may execute. Every field, in either direction, ends with a NUL.
port=@PORT@ token=@TOKEN@ kind=@KIND@ name=@NAME@
trap 'echo "trialrun: the mock of $name lost its connection" >&2; exit 125' ERR
set -E

send() { printf '%s\0' "$@" >&"$socket"; }
# Bash reads a field whole only in the C locale, if it is not valid text.
receive() { LC_ALL=C IFS= read -r -d '' -u "$socket" field; }

exec {socket}<>"/dev/tcp/127.0.0.1/$port"
send "$token" "$kind" "$name"

if [[ $kind == mcp ]]; then
    while LC_ALL=C IFS= read -r message || [[ $message ]]; do
        send "$message"
        receive
        printf %s "$field"
    done
    exit 0
fi

# An agent CLI has the first variable, and adds the one that it names to the commands of the model.
caller=target
if [[ $TRIALRUN_HARNESS && ! ${!TRIALRUN_HARNESS} ]]; then
    caller=harness
fi
send "$caller" $# "$@"
receive
if [[ $field == real ]]; then
    trap - ERR
    PATH=${PATH//"${0%/*}:"/} exec {socket}>&- "$name" "$@"
elif [[ $field == stdin ]]; then
    LC_ALL=C IFS= read -r -d '' input || true
    send "$input"
fi
receive
printf %s "$field" || true
receive
printf %s "$field" >&2 || true
receive
exit "$field"
