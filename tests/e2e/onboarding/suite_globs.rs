//! One `[[suite]]` for many subjects, and how `init` writes and adds to such a manifest.

use serde_json::{Value, json};

use super::skill;
use crate::{
    pipeline::{append, column},
    project::Project,
};

const OWED: &str =
    "owner = \"docs team\"\nmissing_evidence = \"No run.\"\nexit_condition = \"A run.\"";
const KEY: &str = "ANTHROPIC_API_KEY";

fn add_skill(project: &Project, name: &str) {
    project.write(&format!("skills/{name}/SKILL.md"), skill(name));
    let case =
        json!([{ "id": name, "input": name, "expect": [{ "equals": format!("name: {name}") }] }]);
    project.write(&format!("skills/{name}/evals/evals.json"), case.to_string());
}

/// The skills `a`, `b` and `c` under one entry, whose target quotes the name of the one that it is asked for.
fn project() -> Project {
    let manifest = "schema = 1\n[runner.local]\ncommand = [\"sh\", \"-c\", \"grep ^name: skills/$(cat)/SKILL.md\"]\n\
        [[suite]]\nsubject = \"skills/*\"\ncontract = \"shared.toml\"\nrunner = \"local\"\nrepetitions = 1\n";
    let contract = "schema = 1\ncases = \"{subject}/evals/evals.json\"\n\
        [[probe]]\nid = \"renamed\"\nfile = \"skills/{name}/SKILL.md\"\nreplace = \"name: \"\nwith = \"name: x\"\n";
    let project = Project::empty()
        .file("evals.toml", manifest)
        .file("shared.toml", contract)
        .file("skills/README.md", "Not a skill.");
    for name in ["a", "b", "c"] {
        add_skill(&project, name);
    }
    project
}

fn ids(result: &Value) -> Vec<&str> {
    column(&result["suites"], "id")
}

#[test]
fn each_match_gets_a_suite_with_its_own_cases_and_probes() {
    let project = project();
    let result = project.result("run", 0);
    assert_eq!(ids(&result), ["a", "b", "c"]);
    for suite in result["suites"].as_array().unwrap() {
        assert_eq!(column(&suite["cases"], "id"), [&suite["id"]]);
        assert_eq!(suite["probes"][0]["state"], "caught");
    }
    project.trialrun("score --current").exits(0);
    project.replace("skills/b/evals/evals.json", "name: b", "other");
    assert_eq!(
        column(&project.result("run", 1)["suites"], "verdict"),
        ["pass", "fail", "pass"]
    );
    project.replace(
        "evals.toml",
        "[[suite]]",
        "[[suite]]\nid = \"{name}-quote\"",
    );
    assert_eq!(ids(&project.result("run c-quote", 0)), ["c-quote"]);
}

#[test]
fn a_match_gives_way_only_to_a_deferral_or_a_suite_of_its_own_id() {
    let project = project();
    let suite = "[[suite]]\ncontract = \"shared.toml\"\nrunner = \"local\"";
    let more = format!(
        "[[deferred]]\nsubject = [\"skills/a\"]\n{OWED}\n{suite}\nsubject = \"skills/b\"\nrepetitions = 2\n\
         {suite}\nid = \"extra\"\nsubject = \"skills/c\""
    );
    append(&project, "evals.toml", &more);
    let result = project.result("check", 0);
    assert_eq!(ids(&result), ["c", "b", "extra"]);
    assert_eq!(result["suites"][1]["repetitions"], 2);
}

#[test]
fn slips_in_such_an_entry_are_named() {
    let slips = [
        (
            "[[suite]]",
            "[[suite]]\nid = \"all\"",
            "cannot share an `id`",
        ),
        ("skills/*\"", "skils/*\"", "matches nothing"),
        ("skills/*\"", "../*\"", "leaves the root"),
        ("subject = \"skills/*\"", "", "has no `id`"),
        ("subject = \"skills/*\"", "id = \"s\"", "none or several"),
        (
            "shared.toml",
            "suites/{name}.toml",
            "`suites/b.toml` does not exist",
        ),
    ];
    for (old, new, cause) in slips {
        let project = project();
        project.replace("evals.toml", old, new);
        project.trialrun("check").exits(10).says(cause);
    }
}

#[test]
fn a_new_skill_without_cases_is_a_gap_that_init_fills() {
    let project = project().file("skills/d/SKILL.md", skill("d"));
    project
        .trialrun("check")
        .exits(10)
        .says("`skills/d` has no suite");
    project.trialrun("run a").exits(0);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("added to evals.toml");
    assert_eq!(ids(&project.result("check", 0)), ["a", "b", "c", "d"]);
}

#[test]
fn init_writes_one_entry_for_many_skills_and_one_line_tells_of_their_deferral() {
    let project = Project::empty().file("tests/fixtures/bad/SKILL.md", "Broken on purpose.");
    for number in 10..56 {
        add_skill(&project, &format!("s{number}"));
    }
    project
        .trialrun("init")
        .exits(0)
        .says("found 36 more skills")
        .says("test data");
    let summary = project
        .trialrun("run")
        .exits(0)
        .says("skills/s10, skills/s11 and 44 more");
    assert!(summary.stdout.lines().count() < 8, "{}", summary.stdout);
    assert_eq!(
        project.result("check", 0)["deferred"]
            .as_array()
            .unwrap()
            .len(),
        46
    );

    std::fs::remove_file(project.path("evals.toml")).unwrap();
    project.trialrun("init --agent claude").exits(0);
    assert_eq!(project.read("evals.toml").matches("[[suite]]").count(), 1);
    add_skill(&project, "later");
    assert_eq!(ids(&project.result("check", 0)).len(), 47);
}

#[test]
fn init_only_appends_to_a_manifest() {
    let project = project()
        .file("more/new/SKILL.md", skill("new"))
        .file("more/a/SKILL.md", skill("a"));
    let before = project.read("evals.toml").replace('\n', "\r\n") + "  # Mine,   with no line end";
    let before = before.replace("local", "agent");
    project.write("evals.toml", &before);
    project
        .trialrun("init --agent claude")
        .exits(0)
        .never_says("skills/");
    let after = project.read("evals.toml");
    assert!(
        after.starts_with(&before) && !after.replace("\r\n", "").contains('\n'),
        "{after}"
    );
    let result = project.result("check", 0);
    assert_eq!(ids(&result), ["a", "b", "c", "new", "a-2"]);
    assert_eq!(result["suites"][3]["runner"]["name"], "agent-2");

    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("nothing was added");
    assert_eq!(project.read("evals.toml"), after);
}

#[test]
fn init_leaves_a_manifest_that_it_cannot_add_to() {
    let inline = format!(
        "schema = 1\ndeferred = [{{ id = \"billing\", {} }}]\n",
        OWED.replace('\n', ", ")
    );
    for (manifest, exit) in [(inline.as_str(), 64), ("schema = 1\nsuites = 3\n", 10)] {
        let project = Project::empty()
            .file("a/SKILL.md", skill("a"))
            .file("evals.toml", manifest);
        project.trialrun("init").exits(exit).says("evals.toml");
        assert_eq!(project.read("evals.toml"), manifest);
        assert!(!project.path("suites").exists());
    }
}

#[test]
fn with_a_key_the_judge_is_an_api_call_to_the_agents_url() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("url = \"http://{}\"", server.server_addr());
    let project = Project::empty()
        .file("a/SKILL.md", skill("a"))
        .env(KEY, "made-up-key-123");
    project.trialrun("init --agent claude").exits(0);
    project.replace(
        "evals.toml",
        "adapter = \"claude\"",
        &format!("command = [\"echo\", \"hi\"]\nhome = {{ a = \"a\" }}\n{url}"),
    );
    let asked = std::thread::spawn(move || {
        let request = server.recv().unwrap();
        let path = request.url().to_owned();
        request.respond(tiny_http::Response::empty(401)).unwrap();
        path
    });
    project.trialrun("run").exits(2).says("401");
    assert_eq!(asked.join().unwrap(), "/v1/messages");

    project.replace("evals.toml", &url, "");
    project.trialrun("check").exits(10).says("no `url` to take");

    let keyless = Project::empty().file("a/SKILL.md", skill("a")).env(KEY, "");
    keyless.trialrun("init --agent claude").exits(0);
    assert!(
        keyless
            .read("suites/a.toml")
            .contains("[judge]\nrunner = \"agent\"")
    );
}
