use super::{GREETER, GREETINGS, green, greeter, inconclusive, red, weak};
use crate::project::Project;

const ALL: &str = "--json out/r.json --junit out/r.xml --markdown out/r.md --html out/r.html";

/// Failures, errors and skips.
fn junit(project: &Project) -> [usize; 3] {
    let xml = project.read("out/r.xml");
    ["<failure", "<error", "<skipped"].map(|tag| xml.matches(tag).count())
}

#[test]
fn junit_keeps_failures_errors_and_skips_apart() {
    // The deferral is always skipped, and so is a probe that could not be tried.
    for (project, exit, counts) in [
        (green(), 0, [0, 0, 1]),
        (red(), 1, [1, 0, 2]),
        (weak(), 11, [1, 0, 1]),
        (inconclusive(), 2, [0, 1, 2]),
    ] {
        project.trialrun(&format!("run {ALL}")).exits(exit);
        assert_eq!(junit(&project), counts, "{}", project.read("out/r.xml"));
    }
}

#[test]
fn a_red_exit_with_no_failing_case_is_red_in_junit() {
    let case = "[[case]]\nid = 'a'\ninput = 'A'\nexpect = [{ equals = 'Hello A' }]\n";
    let metric = format!("{case}[metric.length]\nvalue = 'size(text)'");
    let long = Project::shell_with(
        "echo Hello A",
        "",
        "thresholds = { length = '<= 2' }",
        &metric,
    );
    let hollow = Project::shell(
        "echo fine",
        "[[case]]\nid = 'a'\ninput = 'A'\nexpect = [{ excludes = 'oops' }]",
    );
    let unprobed = Project::shell("echo Hello A", case);
    for (project, command, exit) in [
        (&long, "run", 1),
        (&hollow, "check", 11),
        (&unprobed, "run --strict", 11),
        (&unprobed, "check --strict", 11),
    ] {
        project.trialrun(&format!("{command} {ALL}")).exits(exit);
        assert_eq!(
            junit(project)[..2],
            [1, 0],
            "{command}: {}",
            project.read("out/r.xml")
        );
    }
}

#[test]
fn a_refusal_replaces_the_reports_of_an_earlier_run() {
    let project = green();
    let refused = |command: &str, exit, cause: &str| {
        std::fs::remove_dir_all(project.path("out")).unwrap();
        project.trialrun(&format!("{command} {ALL}")).exits(exit);
        assert_eq!(junit(&project)[..2], [0, 1], "{command}");
        for report in ["json", "xml", "md", "html"] {
            assert!(
                project.read(&format!("out/r.{report}")).contains(cause),
                "{command}, {report}"
            );
        }
    };
    project.trialrun(&format!("run {ALL}")).exits(0);
    refused("run absent", 64, "absent");
    refused("compare", 64, "has a baseline");
    let evidence = project.runs()[0].join("evidence.jsonl");
    std::fs::write(
        &evidence,
        std::fs::read_to_string(&evidence)
            .unwrap()
            .replace("Hello", "Hullo"),
    )
    .unwrap();
    for command in ["score", "score --current", "report", "compare"] {
        refused(command, 3, "was altered");
    }
    project.replace("suite.toml", "input =", "colour = 1\ninput =");
    refused("run", 10, "colour");
    refused("check", 10, "colour");
}

#[test]
fn reports_are_withheld_from_later_targets_whichever_command_wrote_them() {
    let project = greeter(&format!("cat out/* 2>/dev/null; {GREETER}"), GREETINGS);
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    for (number, command) in [
        "check",
        "score",
        "score --current",
        "report",
        "compare",
        "run",
    ]
    .iter()
    .enumerate()
    {
        project
            .trialrun(&format!(
                "{command} {}",
                ALL.replace("r.", &format!("{number}."))
            ))
            .exits(0);
    }
    project.trialrun("trend --json out/trend.json").exits(0);
    project.trialrun("run").exits(0);
    project.write("out/other.txt", "seen");
    project.trialrun("run").exits(1);
}

#[test]
fn a_stored_run_gives_the_same_reports_again() {
    let project = red();
    project.trialrun(&format!("run {ALL}")).exits(1);
    project
        .trialrun(&format!("report {}", ALL.replace("r.", "again.")))
        .exits(0)
        .says("fail (exit 1)");
    for report in ["json", "xml", "md", "html"] {
        assert!(
            project.read(&format!("out/r.{report}"))
                == project.read(&format!("out/again.{report}")),
            "{report}"
        );
    }
}

#[test]
fn a_report_that_cannot_be_written_hides_neither_the_verdict_nor_the_others() {
    let flags = "--json greeting.txt/r.json --junit out/r.xml";
    green()
        .trialrun(&format!("run {flags}"))
        .exits(2)
        .says("cannot write greeting.txt/r.json");
    let project = red();
    project
        .trialrun(&format!("run {flags}"))
        .exits(1)
        .says("cannot write");
    assert_eq!(junit(&project)[0], 1);
    project
        .trialrun("run --json - --junit -")
        .exits(64)
        .says("two reports");
    assert_eq!(project.runs().len(), 1);
}

#[test]
fn large_outputs_are_cut_and_the_page_says_so() {
    let script =
        "echo first; awk 'BEGIN { for (i = 0; i < 60000; i++) print \"é line\", i }'; echo last";
    let project = greeter(script, GREETINGS);
    project.trialrun("run --html r.html").exits(1);
    let page = project.read("r.html");
    assert!(page.len() < 400_000, "{}", page.len());
    assert!(
        ["first\\n", "bytes cut", "last\\n", "\"cut\":1,"]
            .iter()
            .all(|text| page.contains(text))
    );
    assert!(
        project
            .trialrun("explain")
            .says("bytes cut")
            .says("│ last")
            .stdout
            .len()
            < 10_000
    );
}

#[test]
fn check_annotates_paths_from_the_top_of_the_repository() {
    let project = Project::empty()
        .file("code/.git/HEAD", "")
        .file("code/a,b/evals.toml", green().read("evals.toml"))
        .file(
            "code/a,b/suite.toml",
            "schema = 1\n[[case]]\nid = 'a'\n'50%' = 1\nexpect = [{ equals = 'x' }]",
        );
    let check = "check --manifest code/a,b/evals.toml";
    project.trialrun(check).exits(10).never_says("::error");
    let workspace = project.root().display().to_string();
    let project = project
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", workspace);
    project
        .trialrun(check)
        .exits(10)
        .says("::error file=a%2Cb/suite.toml,line=4,title=trialrun::")
        .says("50%25");
    assert_eq!(project.result(check, 10)["exit"], 10);
    project.replace("code/a,b/suite.toml", "'50%' = 1", "input = 'y'");
    project
        .trialrun(check)
        .exits(0)
        .says("::warning file=a%2Cb/evals.toml,line=")
        .says("no-probe");
}
