//! A secret's value is in nothing that a run writes or shows.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::host::{Host, confined};
use crate::project::Project;

const VALUE: &str = "k3y\"/Zq+81x mW0pLr7TTe2";

fn all_text(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| all_text(&entry.unwrap().path()))
            .collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
    }
}

#[test]
fn no_form_of_a_secret_is_written_or_shown() {
    let mut host = Host::new(confined()[0]);
    host.env.push(("TOKEN", VALUE.into()));
    host.runner = "secrets = [\"TOKEN\"]".into();
    host.suite += "thresholds = { pass_rate = \">= 1\" }";
    let script = r#"echo "$TOKEN" | tee file >&2
        printf %s "${TOKEN% *}"; cat /dev/null; echo " ${TOKEN#* }"
        echo "$TOKEN" | sed 's/"/\\"/; s,/,\\/,'
        echo "$TOKEN" | sed 's/"/%22/; s,/,%2F,; s/+/%2B/; s/ /%20/'
        for lead in '' a ab; do echo "$lead$TOKEN" | base64; done"#;
    let ran = host
        .run_with(
            script,
            "--json ../out/r.json --junit ../out/r.xml --markdown ../out/r.md --html ../out/r.html",
        )
        .exits(1);
    let written = [
        ran.stdout,
        ran.stderr,
        all_text(&host.world.path("out")),
        all_text(&host.world.path("project/.trialrun")),
    ]
    .concat();
    assert_eq!(
        host.evidence()[0]["observed"]["turns"][0]["stdout"]
            .as_str()
            .unwrap()
            .matches("[redacted]")
            .count(),
        6
    );
    let encoded = (0..3).map(|skipped| STANDARD.encode(&VALUE[skipped..skipped + 12]));
    for telltale in encoded.chain(["mW0pLr7TTe2".into()]) {
        assert!(!written.contains(&telltale), "{telltale} in {written}");
    }
}

#[test]
fn the_store_is_closed_to_other_users_even_if_it_was_open() {
    let project = Project::shell(
        "echo yes",
        "[[case]]\nid = 'a'\ninput = 1\nexpect = [{ equals = 'yes' }]",
    );
    let store = project.path(".trialrun");
    for _ in 0..2 {
        project.trialrun("run").exits(0);
        assert_eq!(
            fs::metadata(&store).unwrap().permissions().mode() & 0o777,
            0o700
        );
        fs::set_permissions(&store, fs::Permissions::from_mode(0o755)).unwrap();
    }
}
