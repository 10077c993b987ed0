//! Times, launches, small values and causes, as reports give them.

use crate::project::Project;

const CASES: &str = r#"
[[case]]
id = "a"
input = "a"
expect = [{ equals = "A" }]
[[case]]
id = "b"
input = "b"
expect = [{ equals = "B" }]
"#;

/// A passing target whose metric `price` is this for every trial.
fn priced(price: &str, suite: &str) -> Project {
    let contract = format!("{CASES}[metric.price]\nvalue = \"double(stderr.trim())\"\n");
    let suite = format!("repetitions = 1\n{suite}");
    Project::shell_with(
        &format!("tr a-z A-Z; echo {price} >&2"),
        "",
        &suite,
        &contract,
    )
}

#[test]
fn a_runners_time_is_that_of_its_own_trials() {
    let project = Project::shell("tr a-z A-Z", CASES);
    project.replace(
        "evals.toml",
        "runner = \"local\"",
        "runner = [\"local\", \"slow\"]",
    );
    let slow = "[runner.slow]\ncommand = [\"sh\", \"-c\", \"sleep 0.3; tr a-z A-Z\"]";
    crate::pipeline::append(&project, "evals.toml", slow);
    let result = project.result("run -j 1 --junit r.xml", 0);
    let trials = crate::pipeline::trials(&project.runs()[0]);
    let xml = project.read("r.xml");
    for suite in result["suites"].as_array().unwrap() {
        let runner = &suite["runner"]["name"];
        let mut total = 0;
        for trial in trials
            .iter()
            .filter(|trial| trial["name"]["runner"] == *runner)
        {
            let ms = trial["evidence"]["observed"]["duration_ms"]
                .as_u64()
                .unwrap();
            assert!(runner == "local" || ms >= 300);
            total += ms;
            let test = format!(
                "<testcase name={} classname=\"s on {}\" time=\"{:.3}\"",
                trial["name"]["case"],
                runner.as_str().unwrap(),
                ms as f64 / 1e3
            );
            assert!(xml.contains(&test), "no {test} in {xml}");
        }
        assert_eq!(suite["duration_ms"], total);
    }
}

#[test]
fn score_reports_no_launches() {
    let project = Project::shell("tr a-z A-Z", CASES);
    project.trialrun("run").says("2 launches");
    project.trialrun("report").says("2 launches");
    for command in ["score", "score --current"] {
        project
            .trialrun(command)
            .says("scored again with no launch")
            .never_says("launches");
    }
}

#[test]
fn compare_and_trend_keep_the_digits_of_small_values() {
    let project = priced("0.00012", "");
    project.trialrun("run").exits(0);
    project.trialrun("accept").exits(0);
    project.replace("target.sh", "0.00012", "0.00034");
    project.trialrun("run").exits(0);
    project.trialrun("compare").says("price 0.00012 to 0.00034");
    project
        .trialrun("trend")
        .says("price 0.00012")
        .says("price 0.00034");
}

#[test]
fn a_no_names_the_metric_that_caused_it() {
    let project = priced(
        "3",
        "thresholds = { pass_rate = \">= 1\", price = \"<= 2\" }",
    );
    project
        .trialrun("run --markdown r.md")
        .exits(1)
        .says("no: price is 3, and must be <= 2; 2 of 2 trials passed");
    let page = project.read("r.md");
    assert!(
        page.contains("**no**: `price is 3, and must be <= 2; "),
        "{page}"
    );
}

#[test]
fn a_no_names_the_second_arm_that_caused_it() {
    let suite = "repetitions = 1\nsubject = [\"skill.md\"]\nagainst = \"none\"\nthresholds = { pass_rate = \">= 1\", lift = \">= 0.5\" }";
    Project::shell_with("tr a-z A-Z", "", suite, CASES)
        .file("skill.md", "Be brief.")
        .trialrun("run")
        .exits(1)
        .says("no: lift is 0, and must be >= 0.5; 2 of 2 trials passed");
}
