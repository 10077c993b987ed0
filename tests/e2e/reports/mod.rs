//! Summaries, `explain`, report files and `--watch`. What the HTML page does in a browser is in `tests/browser`.

mod explain;
mod figures;
mod files;
mod held_out;
mod inert;
mod labels;
mod lineups;
mod summary;
mod trial_rows;
mod watch;

use crate::project::Project;

const GREETER: &str = "read -r name; echo \"$(cat greeting.txt) $name\"";
const GREETINGS: &str = r#"
[requirements]
polite = "It greets by name."
[[case]]
id = "ada"
input = "Ada"
covers = ["polite"]
expect = [{ equals = "Hello Ada" }]
[[probe]]
id = "rude"
file = "greeting.txt"
replace = "Hello"
with = "Oi"
covers = ["polite"]
"#;
const DEFERRAL: &str = r#"
[[deferred]]
id = "tone"
owner = "support team"
missing_evidence = "No judge is calibrated."
exit_condition = "A judge agrees with the labels."
"#;

fn green() -> Project {
    greeter(GREETER, GREETINGS)
}

fn greeter(script: &str, contract: &str) -> Project {
    Project::shell_with(
        script,
        "",
        &format!("repetitions = 1\n{DEFERRAL}"),
        contract,
    )
    .file("greeting.txt", "Hello\n")
}

fn red() -> Project {
    greeter("echo Howdy", GREETINGS)
}

fn weak() -> Project {
    greeter(
        GREETER,
        &GREETINGS.replace("equals = \"Hello Ada\"", "matches = \"^\\\\w+ Ada$\""),
    )
}

fn inconclusive() -> Project {
    let project = green();
    project.replace("evals.toml", "\"sh\"", "\"no-such-program\"");
    project
}
