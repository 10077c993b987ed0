//! What a `chat` model is sent: lists of messages, a case's files and the system prompt.

use serde_json::{Value, json};

use super::{
    LIVE, case,
    model::{chat, saying},
    says_yes,
    server::Server,
};

const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n";

fn agreeing() -> Server {
    Server::start(|_| saying("yes"))
}

fn first_messages(server: &Server) -> Value {
    server.seen()[0].json()["messages"].take()
}

fn with_files(input: &str, files: &str) -> String {
    format!(
        "{}files = {{ {files} }}\n",
        case(input, "{ equals = 'yes' }")
    )
}

#[test]
fn a_list_of_messages_is_sent_as_that_list() {
    let picture = json!({"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lG"}});
    let messages = json!([
        {"role": "system", "content": "Agree."},
        {"role": "user", "content": "Ready?"},
        {"role": "assistant", "content": "yes"},
        {"role": "user", "content": [{"type": "text", "text": "Is it a cat?"}, picture]},
    ]);
    for input in [messages.clone(), json!({"messages": messages})] {
        let server = agreeing();
        let contract =
            "cases = [{ path = 'rows.jsonl', input = 'row.chat' }]\nexpect = [{ equals = 'yes' }]";
        chat(&server, "", LIVE, contract)
            .file("rows.jsonl", json!({"chat": input}).to_string())
            .suite(0);
        assert_eq!(first_messages(&server), messages);
    }
}

#[test]
fn a_contracts_prompt_decides_what_becomes_of_a_list() {
    let server = agreeing();
    let listed = case(
        "[{ role = 'witness', content = 'I saw it.' }]",
        "{ equals = 'yes' }",
    );
    let contract = format!("prompt = 'Is it so? {{{{ input[0].content }}}}'\n{listed}");
    chat(&server, "", LIVE, &contract).suite(0);
    assert_eq!(
        first_messages(&server),
        json!([{"role": "user", "content": "Is it so? I saw it."}])
    );
}

#[test]
fn a_cases_files_are_attached_as_text_or_as_images() {
    let server = agreeing();
    let contract = with_files(
        "'Same room?'",
        "'note.txt' = 'given/note.txt', 'door.png' = 'given/door.png'",
    );
    chat(&server, "", LIVE, &contract)
        .file("given/note.txt", "Room 12")
        .file("given/door.png", PICTURE)
        .suite(0);
    let parts = json!([
        {"type": "text", "text": "The file \"door.png\":"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}},
        {"type": "text", "text": "<file name=\"note.txt\">\nRoom 12\n</file>"},
        {"type": "text", "text": "Same room?"},
    ]);
    assert_eq!(
        first_messages(&server),
        json!([{"role": "user", "content": parts}])
    );
}

#[test]
fn a_file_is_sent_exactly_once() {
    let plain = with_files("'Which room?'", "'note.txt' = 'given/note.txt'");
    let inlining = format!("prompt = \"{{{{ read('note.txt') }}}} {{{{ input }}}}\"\n{plain}");
    let without_a_user =
        plain.replace("'Which room?'", "[{ role = 'system', content = 'Agree.' }]");
    for (runner, contract) in [
        ("", &plain),
        ("", &inlining),
        ("", &without_a_user),
        ("parameters.system = \"{{ read('note.txt') }}\"", &plain),
    ] {
        let server = agreeing();
        chat(&server, runner, LIVE, contract)
            .file("given/note.txt", "Room 12")
            .suite(0);
        let body = &server.seen()[0].body;
        assert_eq!(body.matches("Room 12").count(), 1, "{body}");
    }
}

#[test]
fn check_refuses_what_cannot_be_sent() {
    let server = agreeing();
    let listing = |message: &str| case(&format!("[{message}]"), "{ equals = 'yes' }");
    let audio = listing("{ role = 'user', content = [{ type = 'input_audio' }] }");
    for (runner, contract, complaint) in [
        (
            "",
            listing("{ role = 'human', content = 'Hi' }"),
            "the role of message 1",
        ),
        (
            "",
            listing("{ role = 'user', content = 7 }"),
            "the content of message 1",
        ),
        ("api = 'anthropic'", audio, "has audio"),
        (
            "",
            with_files("'ask'", "'a.zip' = 'given/a.zip'"),
            "cannot be sent `a.zip`",
        ),
        (
            "parameters.system = \"{{ read('gone.md') }}\"",
            says_yes(),
            "the system prompt",
        ),
    ] {
        chat(&server, runner, LIVE, &contract)
            .file("given/a.zip", b"PK\x03\x04\0")
            .trialrun("check")
            .exits(10)
            .says(complaint);
    }
}

#[test]
fn check_warns_of_files_that_a_running_service_never_gets() {
    let contract = with_files("'ask'", "'note.txt' = 'given/note.txt'");
    let project = chat(&agreeing(), "", LIVE, &contract).file("given/note.txt", "Room 12");
    project.trialrun("check").exits(0).never_says("never reach");
    project.replace("evals.toml", "\"chat\"", "'http'");
    project.trialrun("check").exits(0).says("never reach");
}

const SYSTEM: &str = "parameters.system = \"{{ read('rules.md') }}Topic: {{ input }}\"";
const RULES: &str = "- Always agree.\n- Be quick.\n";

fn obeying() -> Server {
    Server::start(|seen| {
        saying(if seen.body.contains("Always agree") {
            "yes"
        } else {
            "no"
        })
    })
}

#[test]
fn a_probe_reaches_the_file_that_the_system_prompt_reads() {
    let server = obeying();
    let probe = "[[probe]]\nid = 'p'\nfile = 'rules.md'\nreplace = 'Always'\nwith = 'Never'";
    let suite = format!("{LIVE}\nfloors = {{ defect = 1 }}");
    let project = chat(&server, SYSTEM, &suite, &format!("{}{probe}", says_yes()));
    let result = project.file("rules.md", RULES).suite(0);
    assert_eq!(result["probes"][0]["state"], "caught");
    let system = json!({"role": "system", "content": format!("{RULES}Topic: ask")});
    assert_eq!(first_messages(&server)[0], system);
}

#[test]
fn mutate_edits_the_file_that_the_system_prompt_reads() {
    let server = obeying();
    let project = chat(&server, SYSTEM, LIVE, &says_yes()).file("rules.md", RULES);
    let mutation = project.result("mutate s", 0)["suites"][0]["mutation"][0].take();
    assert_eq!(mutation["file"], "rules.md", "{mutation:#}");
    assert!(mutation["caught"].as_u64().unwrap() > 0, "{mutation:#}");
}
