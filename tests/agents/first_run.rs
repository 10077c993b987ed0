//! From a skill's repository to the table of its lift, with nothing edited but the model's `url`.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::{
    model::{Move, Vendor},
    project::{Project, repository},
    server::{Reply, Seen, Server},
    setup::{KEY, with_tools},
    skills::skill,
};

const SKILL_NAME: &str = "commit-subject";

/// As the agent it loads the skill if that is offered, and only then answers well. As the judge it knows the difference.
fn model() -> Server {
    Server::start(|seen| {
        if is_for_judge(seen) {
            return verdicts(&seen.body);
        }
        let is_offered = seen.body.contains(&format!("- {SKILL_NAME}: "));
        let next = match Vendor::Claude.results(&seen.body) {
            0 if is_offered && !seen.body.contains("OFF-TOPIC") => Move::Skill(SKILL_NAME),
            0 => Move::Say("A plain guess".into()),
            _ => Move::Say("fix: SKILLED".into()),
        };
        Vendor::Claude.reply(seen.number, next)
    })
}

fn is_for_judge(seen: &Seen) -> bool {
    seen.body.contains("VERDICT-")
}

fn verdicts(prompt: &str) -> Reply {
    let verdict = if prompt.contains("fix: SKILLED") {
        json!({"score": 1, "quotes": ["fix: SKILLED"]})
    } else {
        json!({"score": 0})
    };
    let forms = Regex::new(r"(VERDICT-\w+) \{").unwrap();
    let markers = forms.captures_iter(prompt);
    let text: String = markers
        .map(|marker| format!("{} {verdict}\n", &marker[1]))
        .collect();
    Reply::json(
        200,
        json!({
            "type": "message",
        "model": "served",
        "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
        }),
    )
}

fn initialised(project: Project, server: &Server) -> Project {
    let project = with_tools(project).env(Vendor::Claude.key().0, KEY);
    project.trialrun("init --agent claude").exits(0);
    let runner = "adapter = \"claude\"";
    let with_url = format!("{runner}\nurl = \"{}\"", server.url);
    project.replace("evals.toml", runner, &with_url);
    project
}

/// The lines of the first block of the tutorial that has this fence.
fn tutorial_block(fence: &str) -> String {
    let page = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{fence}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn the_tutorials_table_is_what_a_run_prints() {
    let server = model();
    let file = format!("skills/{SKILL_NAME}/SKILL.md");
    let text = tutorial_block(&format!("markdown file={file}"));
    let project = initialised(Project::empty().file(&file, text), &server);
    let shown = tutorial_block("text");
    let (command, table) = shown.split_once('\n').unwrap();
    let ran = project.trialrun(command.trim_start_matches("$ trialrun "));
    let printed = ran.exits(0).stdout;
    let varying = Regex::new(r"a trial| time |launches").unwrap();
    for line in table.lines().filter(|line| !varying.is_match(line)) {
        assert!(printed.contains(line), "no {line:?} in\n{printed}");
    }
}

#[test]
#[ignore = "needs the CLIs: run .ci/agents"]
fn a_skills_own_cases_and_triggers_run_as_they_are() {
    let server = model();
    let assertions = ["It starts with fix", "It is one line", "It is short"];
    let evals = json!({"evals": [{"id": 1, "prompt": "A crash", "assertions": assertions}]});
    let triggers = json!([
        {"query": "A commit message, please", "should_trigger": true},
        {"query": "OFF-TOPIC", "should_trigger": false},
    ]);
    let folder = format!("skills/{SKILL_NAME}");
    let project = Project::empty()
        .file("CLAUDE.md", "PRIVATE-NOTES")
        .file(&format!("{folder}/SKILL.md"), skill(SKILL_NAME, ""))
        .file(&format!("{folder}/evals/evals.json"), evals.to_string())
        .file(
            &format!("{folder}/evals/triggers.json"),
            triggers.to_string(),
        );
    let project = initialised(project, &server);
    let once = "repetitions = 1\nmax_repetitions = 1\nthresholds";
    project.write(
        "evals.toml",
        project.read("evals.toml").replace("thresholds", once),
    );

    let selection = format!("{SKILL_NAME} --against none");
    let planned = project.result(&format!("plan {selection}"), 0);
    project
        .trialrun(&format!("run {selection}"))
        .exits(0)
        .says("lift +1.00")
        .says("1/1      0/1  case 1, `assertions-2`: It is one line");
    let seen = server.seen();
    let judged: Vec<_> = seen.iter().filter(|seen| is_for_judge(seen)).collect();
    // One call for each arm's three assertions, and one for each hollow answer. None is a start of the CLI.
    assert_eq!(judged.len(), 6);
    assert_eq!(planned["judge_calls"]["expected"], 6);
    assert!(judged.iter().all(|seen| !seen.body.contains("\"tools\"")));
    assert!(seen.iter().all(|seen| !seen.body.contains("PRIVATE-NOTES")));

    let result = project.result(&format!("run {SKILL_NAME}-triggers"), 0);
    let measures = &result["suites"][0]["measures"];
    assert_eq!(measures["trigger_recall"]["value"], 1.0);
    assert_eq!(measures["false_trigger_rate"]["value"], 0.0);
}
