//! Projects whose runner is a real CLI, and whose model is a script.

use std::{env, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    model::{Move, Vendor},
    project::{Project, repository},
    server::Server,
};

pub const KEY: &str = "made-up-key-3f9a6c1e";
pub const SUITE: &str = "repetitions = 1\nthresholds = { pass_rate = \">= 1\" }\ntimeout = \"90s\"";
pub const SAYS_DONE: &str =
    "[[case]]\nid = \"a\"\ninput = \"Go.\"\nexpect = [{ equals = \"done\" }]";

/// Where `.ci/agents` installs.
pub fn modules() -> PathBuf {
    let folder = repository().join("target/tools/node_modules");
    folder
        .canonicalize()
        .unwrap_or_else(|_| panic!("{} is missing: run .ci/agents", folder.display()))
}

pub fn with_tools(project: Project) -> Project {
    // Only confinement keeps these programs from every network but loopback.
    let tier = project.result("doctor", 0)["auto"].take();
    assert!(
        tier == "namespaces" || tier == "landlock",
        "this host confines nothing: {tier}"
    );
    project.env(
        "PATH",
        format!("{}/.bin:{}", modules().display(), env::var("PATH").unwrap()),
    )
}

/// A project that retries nothing.
pub fn project(
    vendor: Vendor,
    server: &Server,
    runner: &str,
    suite: &str,
    contract: &str,
) -> Project {
    retrying_project(
        vendor,
        &server.url,
        &format!("retries = 0\n{runner}"),
        suite,
        contract,
    )
}

/// A project with the default retries, unless `runner` sets them.
pub fn retrying_project(
    vendor: Vendor,
    url: &str,
    runner: &str,
    suite: &str,
    contract: &str,
) -> Project {
    let runner = format!("{}\nurl = \"{url}\"\n{runner}", vendor.runner());
    let project = Project::with_runner(&runner, &format!("{SUITE}\n{suite}"), contract);
    with_tools(project).env(vendor.key().0, KEY)
}

/// A contract of one case, with these oracles.
pub fn expecting(oracles: &str) -> String {
    SAYS_DONE.replace("{ equals = \"done\" }", oracles)
}

/// A contract of one case, whose answer must be `done` and must satisfy these oracles.
pub fn done_and(oracles: &str) -> String {
    expecting(&format!("{{ equals = \"done\" }}, {oracles}"))
}

/// A model that makes these moves, and then says `done`.
pub fn scripted(vendor: Vendor, moves: impl Fn() -> Vec<Move> + Send + 'static) -> Server {
    Server::start(move |seen| {
        let next = moves().into_iter().nth(vendor.results(&seen.body));
        vendor.reply(seen.number, next.unwrap_or(Move::Say("done".into())))
    })
}

/// A folder with a login, and the runner's `home` that copies it.
pub fn stored_login(vendor: Vendor) -> (Project, String) {
    let (path, login) = match vendor {
        Vendor::Claude => {
            let login = json!({"accessToken": KEY, "expiresAt": 4102444800000u64, "scopes": ["user:inference"]});
            (
                ".claude/.credentials.json",
                json!({ "claudeAiOauth": login }).to_string(),
            )
        }
        Vendor::Codex => (
            ".codex/auth.json",
            json!({ "OPENAI_API_KEY": KEY }).to_string(),
        ),
        Vendor::Gemini => (".gemini/.env", format!("GEMINI_API_KEY={KEY}\n")),
    };
    let settings = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}}"#;
    let outside = Project::empty()
        .file(path, login)
        .file(".gemini/settings.json", settings);
    let folder = path.split_once('/').unwrap().0;
    let home = format!("home = {{ \"{folder}\" = {:?} }}", outside.path(folder));
    (outside, home)
}

/// A project whose CLI signs in so that there is no relay, and calls `server` itself. The first value holds its login.
pub fn unrelayed_project(vendor: Vendor, server: &Server, contract: &str) -> (Project, Project) {
    let url = &server.url;
    let (outside, home) = stored_login(vendor);
    let login = match vendor {
        Vendor::Claude => format!(
            "env = {{ CLAUDE_CODE_USE_FOUNDRY = '1', ANTHROPIC_FOUNDRY_BASE_URL = '{url}', ANTHROPIC_FOUNDRY_API_KEY = '{KEY}' }}"
        ),
        Vendor::Codex => format!("{home}\nparameters.model_providers.trialrun.base_url = '{url}'"),
        Vendor::Gemini => format!(
            "env = {{ GOOGLE_GENAI_USE_VERTEXAI = 'true', GOOGLE_VERTEX_BASE_URL = '{url}', GOOGLE_API_KEY = '{KEY}' }}"
        ),
    };
    let address = url.trim_start_matches("http://");
    let runner = format!(
        "{}\nretries = 0\negress = ['{address}']\n{login}",
        vendor.runner()
    );
    let project = with_tools(Project::with_runner(&runner, SUITE, contract));
    (outside, project)
}

/// Runs a project whose one trial must end in a fault of this class, and returns the suite's result.
#[track_caller]
pub fn faults(project: &Project, class: &str) -> Value {
    let suite = project.suite(2);
    assert_eq!(suite["faults"], json!({ class: 1 }), "{suite:#}");
    suite
}

/// Makes three tests of each function, which takes a `Vendor`.
macro_rules! for_each_cli {
    ($($test:ident),+) => {$(
        mod $test {
            crate::setup::for_each_cli!(@one $test claude Claude);
            crate::setup::for_each_cli!(@one $test codex Codex);
            crate::setup::for_each_cli!(@one $test gemini Gemini);
        }
    )+};
    (@one $test:ident $name:ident $vendor:ident) => {
        #[test]
        #[ignore = "needs the CLIs: run .ci/agents"]
        fn $name() {
            super::$test(crate::model::Vendor::$vendor);
        }
    };
}
pub(crate) use for_each_cli;
