//! Loading the suites of `claude plugin eval`. `tests/agents` runs them.

use crate::project::Project;

const PROMPT: &str = "kit/evals/greet/prompt.md";
const GRADER: &str = "kit/evals/greet/graders/polite.md";
const MOCK: &str = "kit/evals/mocks/shop/order.md";
const CASE: &str = "kit/evals/greet/case.yaml";

fn with_plugin(project: Project) -> Project {
    project
        .file("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
        .file(
            "kit/skills/greet/SKILL.md",
            "---\nname: greet\ndescription: Greets people\n---\nSay hello.\n",
        )
        .file(PROMPT, "---\ntags: [smoke]\n---\nGreet {{ Ann }}.\n")
        .file(GRADER, "---\ntype: regex\n---\nhello(?! there)\n")
}

fn plugin() -> Project {
    let suite = "subject = 'kit'\nthresholds = { 'assertion_rate.min_case' = '>= 0.8' }";
    let contract = "cases = ['kit/evals']\njudge.runner = 'local'";
    with_plugin(Project::with_runner("adapter = 'claude'", suite, contract))
}

#[test]
fn cases_load_from_either_file_and_from_groups() {
    let case = "schema_version: '1.1'\nname: named\nruns: 5\nexecution: { prompt: Hi }
graders: [{ name: fired, type: tool_used, tool: Skill }]";
    let project = plugin()
        .file("kit/evals/group/other/case.yaml", case)
        .file("kit/evals/results/old/prompt.md", "No case.");
    let planned = project.result("plan", 0)["suites"][0].take();
    assert_eq!(planned["cases"], 2, "{planned:#}");
    assert_eq!(planned["repetitions"], 5);
    for selection in ["--tag smoke", "--case named", "--case greet"] {
        let planned = project.result(&format!("plan {selection}"), 0);
        assert_eq!(planned["suites"][0]["cases"], 1);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let project = plugin();
    let before = project.result("digest", 0);
    for path in [PROMPT, GRADER] {
        project.write(
            path,
            format!("\u{feff}{}", project.read(path).replace('\n', "\r\n")),
        );
    }
    let prompts = "/suites/0/digests/prompts";
    assert_eq!(
        project.result("digest", 0).pointer(prompts),
        Some(before.pointer(prompts).unwrap())
    );
}

#[test]
fn what_cannot_be_checked_as_written_is_a_located_defect() {
    for (path, text, line, message) in [
        (
            GRADER,
            "---\ntype: regexp\n---\nhello",
            2,
            "unknown type of grader",
        ),
        (
            GRADER,
            "---\ntype: regex\nmach: not_contains\n---\nhello",
            3,
            "`match`",
        ),
        (
            GRADER,
            "---\ntype: regex\n---\n\n(?i)hello",
            5,
            "not a valid JavaScript",
        ),
        (
            GRADER,
            "---\ntype: regex\nweight: 0\n---\nhello",
            3,
            "must be above 0",
        ),
        (
            GRADER,
            "---\ntype: regex\ntarget: mock_calls\n---\nhello",
            2,
            "has no mocks",
        ),
        (
            GRADER,
            "---\ntype: tool_used\ntool: Read\nmax: 0\n---\n",
            4,
            "can never pass",
        ),
        (
            GRADER,
            "---\ntype: tool_used\ntool: Bash\n---\n",
            2,
            "is not granted",
        ),
        (
            GRADER,
            "---\ntype: llm\n---\nTODO: describe what a good answer is",
            4,
            "placeholder",
        ),
        (GRADER, "---\ntype: llm\n", 1, "never ends"),
        (PROMPT, "---\nmax_turn: 3\n---\nHi", 2, "`max_turns`"),
        (
            PROMPT,
            "---\nenv: { PATH: x }\n---\nHi",
            2,
            "cannot set the variable",
        ),
        (
            CASE,
            "name: a\ncontext: { scaffold_script: none.sh }",
            2,
            "does not exist",
        ),
        (
            CASE,
            "name: a\ncontext: { scaffold_script: ../../../evals.toml }",
            2,
            "outside the suite",
        ),
        (CASE, "schema_version: '2.0'", 1, "unknown `schema_version`"),
        (
            MOCK,
            "---\nabort_when: always\n---\nPlay a shop.",
            2,
            "needs `type: agent`",
        ),
        (MOCK, "---\nerorr: true\n---\nNo.", 2, "error"),
        (
            MOCK,
            "---\nexpect:\n  id: /(/\n---\nNo.",
            3,
            "as JavaScript does",
        ),
        (
            MOCK,
            "\n{{file:fixtures/{input.id}.json}}",
            2,
            "no file beside this mock",
        ),
        (
            "kit/evals/greet/mocks/shop/_tools.json",
            "{}",
            1,
            "no list of `tools`",
        ),
    ] {
        let ran = plugin().file(path, text).trialrun("check").exits(10);
        ran.says(message).says(&format!("{path}:{line}"));
    }
}

#[test]
fn a_case_that_is_named_alone_is_sent_the_mocks_above_it_and_their_files() {
    let project = plugin()
        .file(
            MOCK,
            "\u{feff}---\r\nerror: false\r\n---\r\n{{file:{input.id}.txt}}\r\n",
        )
        .file("kit/evals/mocks/shop/one.txt", "Shipped.");
    project.replace("suite.toml", "kit/evals", "kit/evals/greet");
    let prompts = || {
        let digests = project.result("digest", 0).to_string();
        digests.split_once("\"prompts\":").unwrap().1[..20].to_owned()
    };
    let before = prompts();
    project.write("kit/evals/mocks/shop/one.txt", "Lost.");
    assert_ne!(prompts(), before);
}

#[test]
fn a_suite_that_cannot_give_the_cases_their_conditions_is_a_defect() {
    for (old, new, message) in [
        ("'claude'", "'codex'", "cannot run the cases"),
        ("subject = 'kit'", "", "does not load"),
    ] {
        let project = plugin();
        project.replace("evals.toml", old, new);
        project.trialrun("check").exits(10).says(message);
    }
    let project = plugin().file("kit/evals/bare/prompt.md", "Hi");
    project.trialrun("check").exits(10).says("has no graders");
}

#[test]
fn init_finds_the_suite_of_a_plugin() {
    let project = with_plugin(Project::empty());
    project
        .trialrun("init --agent claude")
        .exits(0)
        .says("found kit: a suite of `claude plugin eval` in kit/evals");
    let suites = project.result("plan", 0)["suites"].take();
    assert_eq!(suites.as_array().unwrap().len(), 1);
    assert_eq!(suites[0]["cases"], 1);

    let at_root = Project::empty()
        .file(
            ".claude-plugin/plugin.json",
            r#"{"name": "kit", "experimental": {"evals": "quality"}}"#,
        )
        .file("quality/greet/prompt.md", project.read(PROMPT))
        .file("quality/greet/graders/polite.md", project.read(GRADER));
    at_root
        .trialrun("init --agent claude")
        .exits(0)
        .says("in quality");
    at_root.trialrun("check").exits(0);

    let without_agent = with_plugin(Project::empty());
    without_agent
        .trialrun("init")
        .exits(0)
        .says("needs `--agent claude`");
}
