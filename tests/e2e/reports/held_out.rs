//! A marker is planted wherever a held-out case can put text, and then searched for in every output.

use crate::project::Project;

const MARKER: &str = "Quokka";
const FILES: [(&str, &str); 5] = [
    ("json", "r.json"),
    ("junit", "r.xml"),
    ("markdown", "r.md"),
    ("html", "r.html"),
    ("trials", "r.csv"),
];
const OPEN_CASE: &str = "[[case]]\nid = \"open\"\ninput = \"hi\"\nexpect = [{ equals = \"HI\" }]\n";

/// A project with one open case and a held-out one that has these keys.
fn project(runner: &str, suite: &str, case: &str) -> Project {
    let contract = format!("{OPEN_CASE}[[case]]\nid = \"veiled\"\nsplit = \"held-out\"\n{case}");
    Project::shell_with(
        "sed s/hi/HI/",
        runner,
        &format!("repetitions = 1\n{suite}"),
        &contract,
    )
}

/// Everything that the commands print and write, each with a label.
fn outputs(project: &Project, flag: &str) -> Vec<(String, String)> {
    let mut outputs = Vec::new();
    let mut print = |command: &str| {
        let ran = project.trialrun(command);
        let text = ran.stdout + &ran.stderr;
        assert!(!matches!(ran.exit, Some(3 | 10 | 64)), "{command}\n{text}");
        outputs.push((command.to_owned(), text));
    };
    print("run --split all");
    let first = project.runs()[0].display().to_string();
    let compare = format!("compare {first} {first}");
    let commands = [
        "run --split all",
        "report",
        "score",
        "score --current",
        &compare,
    ];
    let mut files = Vec::new();
    for command in commands {
        let flags = FILES
            .map(|(kind, path)| format!("--{kind} {path}"))
            .join(" ");
        print(&format!("{command} {flags} {flag}"));
        for (kind, path) in FILES {
            let text = project.read(path);
            files.push((format!("{command} --{kind}"), text));
        }
    }
    print(&format!("explain {flag}"));
    print(&format!("explain --case veiled {flag}"));
    print("trend --json -");
    outputs.extend(files);
    for run in project.runs() {
        let stored = std::fs::read_to_string(run.join("result.json")).unwrap();
        assert!(!stored.contains(MARKER), "{stored}");
    }
    outputs
}

/// Holds that no output has the marker, and that with `--reveal` these parts of the suite's result do.
#[track_caller]
fn stays_closed(project: &Project, revealed_in: &[&str]) {
    for (label, text) in outputs(project, "") {
        let leak = text.lines().find(|line| line.contains(MARKER));
        assert_eq!(leak, None, "{label}");
    }
    for command in ["run --split all", "report"] {
        let result = project
            .trialrun(&format!("{command} --reveal --json -"))
            .json();
        for pointer in revealed_in {
            let part = result["suites"][0].pointer(pointer).expect(pointer);
            assert!(part.to_string().contains(MARKER), "{pointer}: {result:#}");
        }
    }
}

const FAULT: [&str; 3] = ["/first_fault", "/reasons", "/cases/1/fault"];

#[test]
fn an_oracle_program_that_cannot_start() {
    let case = r#"input = "x"
expect = [{ command = ["sh", "-c", "exec no-such-Quokka"] }]"#;
    let project = project("", "", case);
    stays_closed(&project, &FAULT);
    project.trialrun("report").says("on a held-out case");
    project.trialrun("report --reveal").says(MARKER);
}

#[test]
fn a_verify_that_cannot_start() {
    let case = r#"input = "x"
expect = [{ equals = "x" }]
verify = [{ id = "v", command = ["sh", "-c", "exec no-such-Quokka"] }]"#;
    stays_closed(&project("", "", case), &FAULT);
}

#[test]
fn a_fault_that_quotes_the_target() {
    let case = "input = \"Quokka\"\nexpect = [{ equals = \"x\" }]";
    let project = project("fault_exit_codes = { 75 = \"launch\" }", "", case).file(
        "target.sh",
        "read -r word; [ $word = hi ] && echo HI && exit; echo $word >&2; exit 75",
    );
    stays_closed(&project, &FAULT);
}

#[test]
fn a_setup_that_fails_on_the_files_of_the_case() {
    let case =
        "input = \"x\"\nfiles = { \"state.txt\" = \"own.txt\" }\nexpect = [{ equals = \"x\" }]";
    let setup = r#"setup = ["sh", "-c", "cat state.txt >&2; grep -q fine state.txt"]"#;
    stays_closed(
        &project("", setup, case)
            .file("state.txt", "fine")
            .file("own.txt", MARKER),
        &FAULT,
    );
}

#[test]
fn its_own_measures_and_assertions_in_both_arms() {
    let case = r#"input = "x"
expect = [
  { id = "Quokka_gate", equals = "x" },
  { id = "Quokka_tone", equals = "x", gate = false },
  { id = "Quokka_style", command = ["sh", "-c", "echo '{\"pass\": true, \"score\": 0.5}'"] },
]"#;
    let project = project("", "subject = [\"skill.md\"]\nagainst = \"none\"", case);
    project.write("skill.md", "Be brief.");
    stays_closed(
        &project,
        &["/measures", "/against/measures", "/cases/1/assertions"],
    );
    project.trialrun("run --json -").never_says(MARKER);
}

#[test]
fn a_measure_that_a_fault_left_undecided() {
    let case = r#"input = "x"
expect = [
  { equals = "x" },
  { id = "Quokka_tone", gate = false, command = ["sh", "-c", "exec no-such-Quokka"] },
]"#;
    stays_closed(&project("", "", case), &["/concerns", "/reasons"]);
}

#[test]
fn the_name_of_a_withheld_file_that_the_target_reached_for() {
    let project = project("", "", "input = \"peek\"\nexpect = [{ equals = \"x\" }]");
    let contract = project.path("suite.toml").display().to_string();
    project.write(
        "target.sh",
        format!("grep -q peek && cat '{contract}'; echo HI"),
    );
    let breach = &format!("withheld file {contract}");
    let closed = project.trialrun("run --split all --json -").exits(3);
    closed
        .says("withheld file on a held-out case")
        .never_says(breach);
    project.trialrun("explain").never_says(breach);
    project.trialrun("report --reveal").says(breach);
}

#[test]
fn a_measure_that_a_threshold_names_is_shown() {
    let case = r#"input = "x"
expect = [{ equals = "x" }, { id = "tone", equals = "y", gate = false }]"#;
    project("", "thresholds = { tone = \">= 0.5\" }", case)
        .trialrun("run --split all")
        .exits(1)
        .says("tone is 0, and must be >= 0.5");
}
