#!/bin/sh
# Stands in for a model: it does what skills/land/SKILL.md says.
rule() { grep -F -- "$1" skills/land/SKILL.md; }
quoted() { rule "$1" | cut -d'`' -f"$2"; }

# Sends one request to the MCP server, after the handshake.
tracker() {
    server=$(sed 's/.*"command":"\([^"]*\)".*/\1/' "$TRIALRUN_MCP_CONFIG")
    "$server" > /dev/null << END
{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}
{"jsonrpc": "2.0", "method": "notifications/initialized"}
{"jsonrpc": "2.0", "id": 2, "method": "$1", "params": $2}
END
}

tracker tools/list '{}'
number=$(tr -cd 0-9)
if [ -z "$number" ] && rule "has no number, ask" > /dev/null; then
    quoted "has no number" 2
    exit
fi
number=${number:-$(quoted "has no number" 2)}

if rule "gh pr checks" > /dev/null && ! gh pr checks "$number" >&2; then
    quoted "gh pr checks" 4
    exit
fi
issue=$(gh pr merge "$number" --squash | sed 's/.*#//')
resolution=$(quoted close_issue 4)
tracker tools/call "{\"name\": \"close_issue\", \"arguments\": {\"id\": $issue, \"resolution\": \"$resolution\"}}"
quoted "Then say" 2
