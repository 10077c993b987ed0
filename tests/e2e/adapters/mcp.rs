use super::{ONCE, case, faults};
use crate::project::Project;

const SERVER: &str = r#"
count=0
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
    case $line in
    *'"initialize"'*) reply '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *'notifications/initialized'*) count=10 ;;
    *'"count"'*)
        count=$((count + 1))
        echo 'a stray log line'
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"method\":\"ping\"}"
        read -r pong
        case $pong in *result*) reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$count\"}]}" ;; esac ;;
    *'"shaped"'*) reply '"result":{"content":[{"type":"text","text":"five"}],"structuredContent":{"sum":5}}' ;;
    *'"sad"'*) reply '"result":{"content":[{"type":"text","text":"no such order"}],"isError":true}' ;;
    *'"unknown"'*) reply '"error":{"code":-32602,"message":"no such tool"}' ;;
    *'"odd"'*) reply '"result":{}' ;;
    *'"die"'*) echo 'it broke' >&2; exit 4 ;;
    *'"flood"'*) yes ;;
    esac
done
"#;

fn served(suite: &str, contract: &str) -> Project {
    let tools = r#"tools = ["count", "shaped", "sad", "unknown", "odd", "die", "flood", "hang"]"#;
    let runner = format!("adapter = \"mcp\"\ncommand = [\"sh\", \"server.sh\"]\n{tools}");
    Project::with_runner(&runner, suite, contract).file("server.sh", SERVER)
}

fn calling(tool: &str) -> String {
    case(
        &format!("{{ tool = \"{tool}\" }}"),
        "{ contains = \"no such\" }",
    )
}

#[test]
fn one_server_answers_every_step_with_text_structure_or_an_error() {
    let contract = r#"
        [[case]]
        id = "a"
        step = [
            { input = { tool = "count" }, expect = [{ equals = "11" }] },
            { input = { tool = "shaped", arguments = { a = 2 } }, expect = [{ that = "json.sum == 5 && text == 'five'" }] },
            { input = { tool = "sad" }, expect = [{ that = "status == 'failed' && text == 'no such order'" }] },
            { input = { tool = "count" }, expect = [{ equals = "12" }] },
        ]"#;
    served("repetitions = 2", contract).suite(0);
}

#[test]
fn an_error_or_a_crash_fails_a_case_that_does_not_read_the_status() {
    for tool in ["sad", "unknown", "die"] {
        served(ONCE, &calling(tool)).suite(1);
    }
}

#[test]
fn each_broken_server_has_its_class() {
    faults(&served(ONCE, &calling("odd")), "parser");
    faults(
        &served("repetitions = 1\noutput = \"4KiB\"", &calling("flood")),
        "resource",
    );
    faults(
        &served("repetitions = 1\ntimeout = \"500ms\"", &calling("hang")),
        "timeout",
    );
}

#[test]
fn a_tool_that_is_not_listed_is_not_called_even_if_a_step_builds_its_name() {
    let contract = r#"
        [[case]]
        id = "a"
        step = [{ input = { tool = "shaped" } }, { from = "{'tool': steps[0].text}", expect = [{ equals = "x" }] }]"#;
    served(ONCE, contract)
        .trialrun("run")
        .exits(2)
        .says("`five` is not among");
}

#[test]
fn a_server_may_save_its_state_once_its_input_ends() {
    let expect = "{ equals = '11' }, { that = \"files['count.txt']\", equals = '11' }";
    served(ONCE, &case("{ tool = 'count' }", expect))
        .file(
            "server.sh",
            format!("{SERVER}sleep 0.3; printf $count > count.txt"),
        )
        .suite(0);
}

/// It knows no handshake, and wants to be told the version with each request.
const STATELESS_SERVER: &str = r#"
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'/protocolVersion":"2026-07-28"'*'"sad"'* | *'"sad"'*'/protocolVersion":"2026-07-28"'*)
        body='"result":{"resultType":"input_required"}' ;;
    *'/protocolVersion":"2026-07-28"'*)
        body='"result":{"resultType":"complete","content":[{"type":"text","text":"no such thing"}]}' ;;
    *) body='"error":{"code":-32022,"message":"which version?"}' ;;
    esac
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$body}"
done
"#;

#[test]
fn a_server_that_refuses_the_handshake_is_spoken_to_without_one() {
    let stateless = |tool| served(ONCE, &calling(tool)).file("server.sh", STATELESS_SERVER);
    stateless("count").suite(0);
    stateless("sad").trialrun("run").exits(2).says("more input");
    stateless("count")
        .file(
            "server.sh",
            STATELESS_SERVER.replace("2026-07-28", "2031-01-01"),
        )
        .trialrun("run")
        .exits(2)
        .says("which version?");
}
