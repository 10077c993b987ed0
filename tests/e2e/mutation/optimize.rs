//! `optimize`, with scripted proposers.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{SKILL, items, skill_with};
use crate::project::{Project, Ran};

/// It routes a ticket by the first rule whose word is in it.
const AGENT: &str = r#"ticket=$(cat)
tr -d '\r' < skill/SKILL.md | awk -v ticket="$ticket" '$1 == "-" && index(ticket, $2) { print $4; exit }'"#;
const START: &str = "# Routing\n\n- invoice to billing\n- error to support\n";
const CRASH: &str = "- crash to support\\n";
const LOGIN: &str = "- login to accounts\\n";
const OPTIMIZE: &str = "optimize s --file skill/SKILL.md --with writer";

fn contract() -> String {
    let cases = [
        ("invoice", "dev", "invoice is late", "billing"),
        ("crash", "dev", "crash on start", "support"),
        ("login", "dev", "login is slow", "accounts"),
        ("closed-error", "held-out", "error in zebra mode", "support"),
        ("closed-crash", "held-out", "zebra crash", "support"),
    ];
    let table = |(id, split, input, team)| {
        format!(
            "[[case]]\nid = \"{id}\"\nsplit = \"{split}\"\ninput = \"{input}\"\nexpect = [{{ equals = \"{team}\" }}]\n"
        )
    };
    cases.map(table).concat()
}

/// The proposer's script has the prompt in `$prompt`, the round in `$round`, and `current` to print the file.
fn with_proposer(project: Project, script: &str, keys: &str) -> Project {
    let script = format!(
        "prompt=$(cat)\nround=$(echo \"$prompt\" | sed -n '1s/This is round \\([0-9]*\\).*/\\1/p')\n\
         current() {{ printf '%s\\n' \"$prompt\" | sed '1,/^<current-file>/d; /^<\\/current-file>/,$d'; }}\n{script}"
    );
    let runner = format!(
        "[runner.writer]\ncommand = [\"sh\", \"-c\", {}]\n{keys}\n",
        json!(script)
    );
    project.write("evals.toml", project.read("evals.toml") + &runner);
    project.file(SKILL, START)
}

fn proposing(script: &str) -> Project {
    with_proposer(
        skill_with(AGENT, "", "repetitions = 1", &contract()),
        script,
        "",
    )
}

fn improving() -> String {
    format!("current; printf -- '{CRASH}{LOGIN}'")
}

fn of_rounds(result: &Value, key: &str) -> Value {
    items(&result["rounds"])
        .iter()
        .map(|round| round[key].clone())
        .collect()
}

#[track_caller]
fn without_patch(project: &Project, flags: &str, exit: i32) -> Value {
    let result = project.result(&format!("{OPTIMIZE} --output out.patch {flags}"), exit);
    assert!(
        result["patch"].is_null()
            && !project.path("out.patch").exists()
            && !project.path(".trialrun/patches").exists()
    );
    assert_eq!(project.read(SKILL), START);
    result
}

#[test]
fn a_real_improvement_is_accepted_as_a_patch() {
    if crate::skip::without("git") {
        return;
    }
    let project = proposing(&improving());
    let result = project.result(OPTIMIZE, 0);
    assert_eq!(
        (&result["decision"], &result["stopped"]),
        (&json!("accepted"), &json!("all-pass"))
    );
    assert_eq!(
        (&result["held_out"]["gained"], &result["launches"]),
        (&json!(["closed-crash"]), &json!(3 + 3 + 2 + 2))
    );
    assert_eq!(project.read(SKILL), START);
    let patch = result["output"].as_str().unwrap();
    project.trialrun("run --split all").exits(1);
    project
        .trialrun(&format!("run --split all --patch {patch}"))
        .exits(0);
    project.git(&format!("apply {patch}"));
    project.trialrun("run --split all").exits(0);
    project
        .trialrun(OPTIMIZE)
        .exits(0)
        .says("nothing-to-improve")
        .says("0 rounds");
}

#[test]
fn the_terminal_tells_each_round_and_the_decision() {
    proposing(&improving())
        .trialrun(&format!("{OPTIMIZE} -o better.patch"))
        .exits(0)
        .says("round 1 (from the original): 3/3 cases pass, gained crash login; kept")
        .says("held-out     1/2 → 2/2 cases pass")
        .says("git apply better.patch")
        .never_says("zebra");
}

#[test]
fn a_candidate_that_overfits_is_rejected() {
    let narrowed = proposing(&format!(
        "printf -- '- zebra to sales\\n'; current; printf -- '{CRASH}{LOGIN}'"
    ));
    let result = without_patch(&narrowed, "", 1);
    assert_eq!(
        (&result["decision"], &result["held_out"]["lost"]),
        (&json!("rejected"), &json!(["closed-error"]))
    );

    let agent = AGENT.replace(
        "index(ticket, $2) { print $4;",
        "index(ticket, $2) { print $NF;",
    );
    let by_heart = "current; echo '- slow (login is slow) to accounts'; echo '- start (crash on start) to support'";
    let result = without_patch(
        &with_proposer(
            skill_with(&agent, "", "repetitions = 1", &contract()),
            by_heart,
            "",
        ),
        "",
        1,
    );
    assert_eq!(
        (&result["decision"], &result["after"]["passing"]),
        (&json!("rejected"), &json!(3))
    );
}

#[test]
fn a_gain_that_the_held_out_cases_do_not_touch_is_accepted_and_says_so() {
    let project = proposing(&format!("current; printf -- '{LOGIN}'"));
    project
        .trialrun(&format!("{OPTIMIZE} --max-rounds 1"))
        .exits(0)
        .says("no worse, and no better")
        .says("--max-rounds");
}

#[test]
fn a_useless_proposer_is_stopped_after_three_rounds() {
    let result = without_patch(
        &proposing("current; echo \"Try harder, take $round.\""),
        "",
        1,
    );
    assert_eq!(
        (&result["decision"], &result["stopped"]),
        (&json!("no-improvement"), &json!("no-progress"))
    );
    assert_eq!(
        (of_rounds(&result, "kept"), &result["launches"]),
        (json!([false, false, false]), &json!(4 * 3))
    );
}

#[test]
fn a_reply_that_is_no_new_file_costs_no_launch() {
    let project = proposing("case $round in 1) current;; 2) ;; 3) echo '<new-file>cut off';; esac");
    let result = without_patch(&project, "", 1);
    assert!(
        items(&of_rounds(&result, "refused"))
            .iter()
            .all(Value::is_string)
    );
    assert_eq!(result["launches"], 3);
}

#[test]
fn a_candidate_that_is_best_on_one_case_stays_and_is_built_on() {
    let script = format!(
        "case $round in 1) current | grep -v invoice; printf -- '{CRASH}';; \
         2) echo \"$prompt\" | grep -q 'Better on invoice' && current && printf -- '- invoice to billing\\n{LOGIN}';; esac"
    );
    let result = proposing(&script).result(OPTIMIZE, 0);
    assert_eq!(
        (of_rounds(&result, "kept"), of_rounds(&result, "parent")),
        (json!([true, true]), json!([0, 1]))
    );
    assert_eq!(result["winner"], 2);
}

#[test]
fn the_proposer_gets_failing_development_evidence_and_nothing_held_out() {
    // What it was sent, and what is in its folder, come back as lines of the patch.
    let project = proposing(&format!(
        "{}; {{ echo \"$prompt\"; ls -A; }} | sed 's/^/: /; s/new-file//g'",
        improving()
    ));
    let probe = format!(
        "[[probe]]\nid = \"closed\"\nsplit = \"held-out\"\nfile = \"{SKILL}\"\nreplace = \"x\"\nwith = \"zebra\"\n"
    );
    project.write(
        "suite.toml",
        project.read("suite.toml") + &probe.replace("skill/SKILL.md", "other.md"),
    );
    let result = project.file("other.md", "x").result(OPTIMIZE, 0);
    let seen = result["patch"].as_str().unwrap();
    assert!(
        seen.contains("crash on start") && seen.contains(r#"equals \"accounts\""#),
        "{seen}"
    );
    assert!(
        ["zebra", "closed", "invoice is late", "suite.toml"]
            .iter()
            .all(|text| !seen.contains(text)),
        "{seen}"
    );
}

#[test]
fn only_the_reply_counts_so_the_evaluation_cannot_be_changed() {
    let project = proposing("echo 'schema = 1' > suite.toml; current; echo \"$round\"");
    let contract = project.read("suite.toml");
    assert_eq!(without_patch(&project, "", 1)["decision"], "no-improvement");
    assert_eq!(project.read("suite.toml"), contract);
    for file in ["suite.toml", "evals.toml"] {
        project
            .trialrun(&format!("optimize s --file {file} --with writer"))
            .exits(64)
            .says("part of the evaluation");
    }
    project.replace(
        "evals.toml",
        "repetitions = 1",
        "fixtures = [\"skill/*.md\"]",
    );
    project
        .trialrun(OPTIMIZE)
        .exits(64)
        .says("part of the evaluation");
}

#[test]
fn a_candidate_may_not_unhinge_a_probe() {
    let probe = format!(
        "[[probe]]\nid = \"p\"\nfile = \"{SKILL}\"\nreplace = \"to billing\"\nwith = \"to nobody\"\n"
    );
    let script = format!(
        "echo \"$prompt\" | grep -qx '\"to billing\"' || exit 1\n{{ {}; }} | sed \"s/to billing/$([ $round = 1 ] && echo for || echo to) billing/\"",
        improving()
    );
    let project = with_proposer(
        skill_with(AGENT, "", "repetitions = 1", &(contract() + &probe)),
        &script,
        "",
    );
    let result = project.result(&format!("{OPTIMIZE} -o p.patch"), 0);
    assert!(
        result["rounds"][0]["refused"]
            .as_str()
            .unwrap()
            .contains("the evaluation relies on"),
        "{result}"
    );
    project.trialrun("run --patch p.patch").exits(0);
}

#[test]
fn what_could_give_no_honest_verdict_is_refused() {
    let project = proposing(&improving());
    project
        .trialrun("optimize s --file skill/SKILL.md --with nobody")
        .exits(64)
        .says("not a runner");
    project
        .trialrun("optimize s --file skill/none.md --with writer")
        .exits(64)
        .says("not a UTF-8 text file");
    project
        .trialrun(&format!("{OPTIMIZE} --output skill/SKILL.md"))
        .exits(64)
        .says("would overwrite");
    project
        .trialrun(&format!("{OPTIMIZE} --max-launches 9"))
        .exits(64)
        .says("at least 10");
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = [\"local\", \"writer\"]",
    );
    project.trialrun(OPTIMIZE).exits(64).says("--runner");
    project.replace("suite.toml", "held-out", "dev");
    project
        .trialrun(&format!("{OPTIMIZE} --runner local"))
        .exits(64)
        .says("no held-out case");
    assert!(project.runs().is_empty());
}

#[test]
fn a_fault_on_the_held_out_cases_writes_no_patch() {
    for when in ["grep -q login skill/SKILL.md", "true"] {
        let agent = AGENT.replace(
            "(cat)\n",
            &format!("(cat)\n[ \"$ticket\" = 'zebra crash' ] && {when} && exit 75\n"),
        );
        let project = skill_with(
            &agent,
            "fault_exit_codes = [75]\nretries = 0",
            "repetitions = 1",
            &contract(),
        );
        let result = without_patch(&with_proposer(project, &improving(), ""), "", 2);
        assert_eq!(
            (&result["decision"], &result["winner"]),
            (&json!("inconclusive"), &json!(1))
        );
    }
}

#[test]
fn a_broken_proposer_is_not_a_failure_of_the_target() {
    let result = without_patch(&proposing("exit 3"), "", 2);
    assert_eq!(
        (&result["stopped"], &result["launches"]),
        (&json!("proposer"), &json!(3))
    );
    let locked = with_proposer(
        skill_with(AGENT, "", "", &contract()),
        "true",
        "secrets = [\"TRIALRUN_UNSET_KEY\"]",
    );
    assert!(
        locked.result(OPTIMIZE, 2)["reason"]
            .as_str()
            .unwrap()
            .contains("TRIALRUN_UNSET_KEY")
    );
    assert!(locked.runs().is_empty());
}

#[test]
fn an_interruption_ends_the_proposer_and_writes_no_patch() {
    let project = proposing(&format!(
        "[ $round = 1 ] || sleep 600; current; printf -- '{CRASH}'"
    ));
    let mut command = project.command(&format!("{OPTIMIZE} --json -"));
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("round 1")));
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let result = Ran::from(child.wait_with_output().unwrap())
        .exits(130)
        .json();
    assert_eq!(
        (&result["decision"], &result["patch"]),
        (&json!("interrupted"), &Value::Null)
    );
}

#[test]
fn no_secret_reaches_the_proposer_or_the_patch() {
    let script = format!("{}; echo \"My key is $KEY\"", improving());
    let project = with_proposer(
        skill_with(AGENT, "", "repetitions = 1", &contract()),
        &script,
        "secrets = [\"KEY\"]",
    );
    let project = project.env("KEY", "sk-abcdefghijklmnop");
    project
        .trialrun(&format!("{OPTIMIZE} --json -"))
        .exits(0)
        .says("My key is")
        .never_says("sk-abcd");
    project.write(SKILL, format!("{START}Use sk-abcdefghijklmnop.\n"));
    project
        .trialrun(OPTIMIZE)
        .exits(64)
        .says("holds the value of a secret");
}

fn one_rule_a_round() -> String {
    format!("current; case $round in 1) printf -- '{CRASH}';; *) printf -- '{LOGIN}';; esac")
}

#[test]
fn the_launch_budget_spans_all_rounds_and_leaves_room_for_the_held_out_cases() {
    let project = proposing(&one_rule_a_round());
    for (most, stopped, launches) in [(12, "budget", 10), (13, "all-pass", 13)] {
        let result = project.result(&format!("{OPTIMIZE} --max-launches {most}"), 0);
        assert_eq!(
            (&result["stopped"], &result["launches"]),
            (&json!(stopped), &json!(launches))
        );
    }
    assert_eq!(
        project.result(&format!("{OPTIMIZE} --reuse"), 0)["launches"],
        0
    );
}

#[test]
fn the_cost_budget_counts_target_and_proposer() {
    let costs =
        |dollars| format!("echo '{{\"usage\": {{\"cost\": {dollars}}}}}' > \"$TRIALRUN_REPORT\"\n");
    let target = || skill_with(&(costs(1) + AGENT), "", "repetitions = 1", &contract());
    let project = with_proposer(target(), &(costs(5) + &one_rule_a_round()), "model = \"m\"");
    for (most, stopped, cost) in [(22, "budget", 15.0), (24, "all-pass", 23.0)] {
        let result = project.result(&format!("{OPTIMIZE} --max-cost {most}"), 0);
        assert_eq!(
            (&result["stopped"], &result["cost"]),
            (&json!(stopped), &json!(cost))
        );
    }
    let unpriced = with_proposer(target(), &one_rule_a_round(), "model = \"m\"");
    assert_eq!(
        without_patch(&unpriced, "--max-cost 4", 2)["reason"],
        "the budget allows no round"
    );
    assert_eq!(
        unpriced.result(&format!("{OPTIMIZE} --max-cost 99"), 0)["stopped"],
        "budget"
    );
}

#[test]
fn on_a_live_suite_the_held_out_total_decides() {
    let live = |script: &str| {
        with_proposer(
            skill_with(
                AGENT,
                "model = \"m\"",
                "thresholds = { pass_rate = \">= 0.1\" }",
                &contract(),
            ),
            script,
            "",
        )
    };
    live(&format!(
        "echo '- mode to sales'; current; printf -- '{CRASH}{LOGIN}'"
    ))
    .trialrun(OPTIMIZE)
    .exits(0);
    let worse = live(&format!(
        "echo '- mode to sales'; current; printf -- '{LOGIN}'"
    ));
    assert_eq!(
        without_patch(&worse, "--max-rounds 1", 1)["decision"],
        "rejected"
    );
}

#[test]
fn the_patch_keeps_the_form_of_the_file_wherever_the_root_is() {
    if crate::skip::without("git") {
        return;
    }
    let wrapped = format!(
        "echo 'Here it is:'; echo '<new-file>'; echo '```md'; {}; echo '```'; echo '</new-file>'",
        improving()
    );
    let (inner, outer) = (proposing(&wrapped), Project::empty());
    let saved = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let file = "skill/my \"é\" rules.md";
    inner.replace("target.sh", SKILL, &format!("'{file}'"));
    crate::project::copy(inner.file(file, saved(START)).root(), &outer.path("below"));
    outer.git("init -q");
    outer
        .trialrun(&format!(
            "--manifest below/evals.toml optimize s --file '{file}' --with writer -o p.patch"
        ))
        .exits(0);
    outer
        .trialrun("--manifest below/evals.toml run --patch p.patch")
        .exits(0);
    outer.git("-C below apply ../p.patch");
    assert_eq!(
        outer.read(&format!("below/{file}")),
        saved(&format!("{START}{CRASH}{LOGIN}").replace("\\n", "\n"))
    );
}

const FRONT: &str = "---\nname: router\ndescription: >\n  Routes\n  tickets.\nlicense: MIT\n---\n";
const ADVICE: &str = "\n## Tone\n\nBe brief.\n\n```sh\nnotify --all\n```\n\n- refund to billing\n";

/// The skill as the accepted patch leaves it.
fn patched(project: &Project, result: &Value) -> String {
    let patch = diffy::Patch::from_str(result["patch"].as_str().unwrap()).unwrap();
    diffy::apply(&project.read(SKILL), &patch).unwrap()
}

#[test]
fn what_no_case_measures_is_put_back() {
    let original = format!("{FRONT}{START}{ADVICE}");
    let gains = "- crash to support\n- login to accounts\n";
    let script = format!("printf -- '{START}{CRASH}{LOGIN}'");
    let project = proposing(&script).file(SKILL, &original);
    let result = project.result(OPTIMIZE, 0);
    assert_eq!(patched(&project, &result), format!("{original}{gains}"));
    assert_eq!(result["launches"], 3 + 3 + 3 + 2 + 2);

    let short = project.result(&format!("{OPTIMIZE} --max-launches 10"), 2);
    assert!(short["patch"].is_null());
}

#[test]
fn only_the_line_that_had_to_go_stays_lost() {
    let original = format!("{FRONT}- crash to sales\n{START}{ADVICE}");
    let script = format!("printf -- '{CRASH}{LOGIN}- invoice to billing\\n'");
    let project = proposing(&script).file(SKILL, &original);
    let text = patched(&project, &project.result(OPTIMIZE, 0));
    let lost: Vec<_> = original
        .lines()
        .filter(|line| !text.contains(line))
        .collect();
    assert_eq!(lost, ["- crash to sales"], "{text}");
    assert!(text.starts_with(FRONT) && text.contains(ADVICE), "{text}");
}

#[test]
fn a_line_that_only_looks_reworded_comes_back_beside_the_new_one() {
    let script = format!("current | grep -v error; printf -- '{CRASH}{LOGIN}'");
    let project = proposing(&script);
    let text = patched(&project, &project.result(OPTIMIZE, 0));
    assert_eq!(
        text,
        format!("{START}- crash to support\n- login to accounts\n")
    );
}

#[test]
fn a_rewrite_can_be_kept_to_the_description() {
    let agent = "ticket=$(cat); grep -q '^description.*crash' skill/SKILL.md && case $ticket in *crash*) echo support; exit ;; esac\n";
    let agent = agent.to_owned() + AGENT.trim_start_matches("ticket=$(cat)");
    let script = "case $round in 1) printf -- '---\\ndescription: crash\\n---\\n' ;; \
                  *) printf '<new-description>For: a \"crash\",\\n or so</new-description>' ;; esac";
    let original = format!("{FRONT}{START}{ADVICE}").replace('\n', "\r\n");
    let wanted = original.replace(
        ">\r\n  Routes\r\n  tickets.",
        r#""For: a \"crash\", or so""#,
    );
    for (suite, flag) in [("", "--description-only"), ("type = 'routing'", "")] {
        let project = skill_with(
            &agent,
            "",
            &format!("repetitions = 1\n{suite}"),
            &contract(),
        );
        let project = with_proposer(project, script, "").file(SKILL, &original);
        let result = project.result(&format!("{OPTIMIZE} --max-rounds 2 {flag}"), 0);
        assert!(result["rounds"][0]["refused"].is_string());
        assert_eq!(patched(&project, &result), wanted);
    }
    proposing("true")
        .trialrun(&format!("{OPTIMIZE} --description-only"))
        .exits(64)
        .says("needs a `description`");
}

#[test]
fn a_resumed_search_pays_only_for_what_is_new() {
    // No two of its replies are alike, so a proposal that was asked for again would be launched again.
    let project = proposing(&format!(
        "{}; od -An -N8 -tx8 /dev/urandom",
        one_rule_a_round()
    ));
    let first = project.result(&format!("{OPTIMIZE} --max-rounds 1"), 0);
    assert_eq!(first["launches"], 3 + 3 + 2 + 2);
    let resumed = project.result(&format!("{OPTIMIZE} --resume"), 0);
    assert_eq!(of_rounds(&resumed, "kept"), json!([true, true]));
    assert_eq!(resumed["launches"], 3 + 2);
    assert_eq!(project.result(OPTIMIZE, 0)["launches"], 3 * 3 + 2 + 2);
}
