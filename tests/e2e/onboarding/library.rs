//! The library gives what the commands give.

use serde_json::json;
use trialrun::{Error, Options, Request, SplitChoice, Verdict};

use crate::project::Project;

#[test]
fn a_project_is_checked_planned_run_and_scored() {
    let project = Project::copy_of(&["manifests", "suites", "fixtures"]);
    let load = || trialrun::load(project.path("manifests/evals.toml")).unwrap();
    let request = Request {
        suites: vec!["refund".into()],
        ..Request::default()
    };

    assert_eq!(trialrun::check(load()).unwrap().verdict, Verdict::Unscored);
    let planned = trialrun::plan(load(), &request).unwrap();
    assert_eq!(
        json!(planned[0].launches),
        project.result("plan refund", 0)["launches"]
    );
    assert!(project.runs().is_empty());

    let result = trialrun::run(load(), &request, &Options::default()).unwrap();
    assert_eq!(result.verdict, Verdict::Pass);
    assert_eq!(
        json!(result.suites[0].probes),
        project.result("score", 0)["suites"][0]["probes"]
    );
    assert_eq!(
        trialrun::score(&project.runs()[0]).unwrap().suites[0].cases,
        result.suites[0].cases
    );

    project.write(
        project.runs()[0].join("evidence.jsonl").to_str().unwrap(),
        "",
    );
    assert!(matches!(
        trialrun::score(&project.runs()[0]),
        Err(Error::Invalid(_))
    ));
}

#[test]
fn errors_say_why_there_is_no_run() {
    let project = Project::shell("cat", "[[case]]\nexpekt = []");
    assert!(matches!(
        trialrun::load(project.path("absent.toml")),
        Err(Error::Usage(_))
    ));
    let Err(Error::Defects { defects, .. }) =
        trialrun::check(trialrun::load(project.path("evals.toml")).unwrap())
    else {
        panic!("the slip was not found");
    };
    assert!(
        defects
            .iter()
            .any(|defect| defect.place.to_string() == "suite.toml:3")
    );
}

#[test]
fn held_out_details_stay_closed() {
    let contract =
        "[[case]]\nid = 'a'\nsplit = 'held-out'\ninput = 'x'\nexpect = [{ equals = 'the-secret' }]";
    let project = Project::shell("cat", contract);
    let request = Request {
        split: Some(SplitChoice::All),
        ..Request::default()
    };
    let ran = trialrun::run(
        trialrun::load(project.path("evals.toml")).unwrap(),
        &request,
        &Options::default(),
    );
    for result in [ran.unwrap(), trialrun::score(&project.runs()[0]).unwrap()] {
        assert_eq!(result.verdict, Verdict::Fail);
        assert!(!json!(result).to_string().contains("the-secret"));
    }
}
