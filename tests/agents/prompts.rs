//! Prompts that a CLI may take for commands of its own.

use crate::{
    model::Vendor,
    setup::{SAYS_DONE, for_each_cli, project, scripted},
};

fn a_prompt_that_begins_with_a_path_reaches_the_model(vendor: Vendor) {
    const PROMPT: &str = "/orders answers 404 today.";
    let server = scripted(vendor, Vec::new);
    project(vendor, &server, "", "", &SAYS_DONE.replace("Go.", PROMPT)).suite(0);
    assert!(server.seen()[0].body.contains(PROMPT));
}

for_each_cli!(a_prompt_that_begins_with_a_path_reaches_the_model);

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_prompt_that_claude_answers_by_itself_is_a_fault() {
    // For `/context` it has the API count tokens, which is no reply of a model's.
    for prompt in ["/login is slow today.", "/context holds the notes."] {
        let server = scripted(Vendor::Claude, Vec::new);
        project(
            Vendor::Claude,
            &server,
            "",
            "",
            &SAYS_DONE.replace("Go.", prompt),
        )
        .trialrun("run")
        .exits(2)
        .says("launch fault: `claude` never called the model");
    }
}
