//! Subjects, deferrals and waivers.

use super::support::*;

const OWED: &str =
    "missing_evidence = \"No case covers it\"\nexit_condition = \"A suite exists\"\n";

fn skills(end: &str) -> ProjectFolder {
    with_manifest("subjects = [\"skills/*\"]", end, CASE)
        .file("skills/a/SKILL.md", "")
        .file("skills/b/SKILL.md", "")
}

fn deferring(keys: &str) -> ProjectFolder {
    skills(&format!(
        "subject = \"./skills/a/\"\n[[deferred]]\n{OWED}{keys}"
    ))
}

#[test]
fn every_subject_has_a_behavioral_suite_or_a_deferral() {
    let project =
        deferring("subject = \"skills/b\"\nowner = \"todo-app team\"\nexpires = 2030-06-15")
            .file("skills/.DS_Store", "")
            .file("skills/__pycache__/x.pyc", "")
            .file(".gitignore", "__pycache__/\n");
    let manifest = sound(&project).manifest;
    assert_eq!(manifest.subjects, ["skills/a", "skills/b"]);
    assert_eq!(
        manifest.deferred[0].expires,
        Some(jiff::civil::date(2030, 6, 15))
    );

    has_only(
        &skills("subject = \"skills/a\""),
        "Coverage evals.toml:1: subject `skills/b` is uncovered",
    );
    has_only(
        &with_manifest("subjects = [\"skils/*\"]", "", CASE),
        "Coverage…matches nothing",
    );
    let routed = "subject = \"skills/a\"\n[[suite]]\nid = \"r\"\ncontract = \"suite.toml\"\nrunner = \"local\"\n";
    has_only(
        &skills(&format!(
            "{routed}type = \"routing\"\nsubject = \"skills/b\""
        )),
        "a routing suite does not cover",
    );
    let both = format!(
        "subject = [\"skills/a\", \"skills/b\"]\n[[deferred]]\n{OWED}subject = \"skills/b\"\nowner = \"qa\""
    );
    has_only(&skills(&both), "Coverage…has both a suite and a deferral");
}

#[test]
fn a_deferral_must_be_real() {
    check_table(
        |keys| deferring(&format!("subject = \"skills/b\"\n{keys}")),
        r#"
        id = "b" => Error…has no `owner`
        owner = " " => `owner` is blank
        owner = "TBD" => `owner` is a placeholder
        owner = "t.b.d." => is a placeholder
        owner = "todo: find one" => is a placeholder
        owner = "???" => is a placeholder
        owner = "N/A" => is a placeholder
        owner = "<owner>" => is a placeholder
        owner = "qa" ; expires = "2030-06-14" => Error…expired on 2030-06-14
        owner = "qa" ; expires = "01/02/2031" => YYYY-MM-DD
        "#,
    );
}

#[test]
fn a_waiver_names_a_real_item_and_lapses() {
    let waiving = |keys: &str| {
        with_manifest(
            "",
            &format!("[[waiver]]\nowner = \"qa\"\nreason = \"Known\"\n{keys}"),
            CASE,
        )
    };
    check_table(
        waiving,
        r#"
        suite = "t" ; item = "case:a" ; expires = 2031-01-01 => unknown suite `t`
        suite = "s" ; item = "case:b" ; expires = 2031-01-01 => unknown case `b`
        suite = "s" ; item = "probe:a" ; expires = 2031-01-01 => unknown probe `a`
        suite = "s" ; item = "concern:no-probes" ; expires = 2031-01-01 => did you mean `no-probe`?
        suite = "s" ; item = "a" ; expires = 2031-01-01 => not an item that can be waived
        suite = "s" ; item = "case:a" => has no `expires`
        suite = "s" ; item = "case:a" ; expires = 2030-06-14 => Warning…lapsed
        "#,
    );
    let until = |day| {
        load(&waiving(&format!(
            "suite = \"s\"\nitem = \"case:a\"\nexpires = {day}"
        )))
        .manifest
        .waivers
        .len()
    };
    assert_eq!((until("2030-06-15"), until("2030-06-14")), (1, 0));
}
