use serde_json::json;

use super::{
    KEY, LIVE, ONCE, TIERS, case, faults,
    server::{Reply, Server},
    with_stand_in,
};
use crate::project::Project;

const SERVICE: &str = "adapter = \"http\"\ncommand = [\"./stand-in\"]\nready = \"/ready\"";

fn started(suite: &str, contract: &str) -> Project {
    with_stand_in(Project::with_runner(SERVICE, suite, contract))
}

fn get(path: &str, status: u16) -> String {
    case(
        &format!("{{ path = \"{path}\" }}"),
        &format!(
            "{{ that = \"http.status\", equals = {status} }}, {{ that = \"size(http.headers) > 0\" }}"
        ),
    )
}

#[test]
fn a_service_is_awaited_lives_across_steps_and_is_fresh_in_each_trial() {
    let contract = r#"
        [[case]]
        id = "a"
        expect = [{ that = "parse_json(files['saved.json'])", equals = { n = 1 } }]
        step = [
            { input = { path = "/asked" }, expect = [{ equals = "3" }] },
            { input = { path = "/count" }, expect = [{ equals = "1" }] },
            { input = { path = "/count" }, expect = [{ that = "text == '2' && http.headers['x-served-by'] == 'stand-in'" }] },
            { input = { method = "put", path = "/save", body = { n = 1 } }, expect = [{ that = "http.status == 201" }] },
        ]"#;
    for tier in TIERS {
        started("repetitions = 4", contract).result(&format!("run -j 4 --confinement {tier}"), 0);
    }
}

#[test]
fn whatever_a_started_service_does_is_evidence() {
    started(ONCE, &get("/broken", 500)).suite(0);
    for path in ["/broken", "/die", "/drop"] {
        assert_eq!(
            started(ONCE, &get(path, 200)).suite(1)["launches"],
            1,
            "{path}"
        );
    }
    let crashing =
        "adapter = \"http\"\ncommand = [\"sh\", \"-c\", \"echo syntax error >&2; exit 2\"]";
    Project::with_runner(crashing, ONCE, &get("/", 200))
        .trialrun("run")
        .exits(1)
        .says("syntax error");
}

#[test]
fn a_service_that_died_fails_the_steps_that_follow() {
    let contract = r#"
        [[case]]
        id = "a"
        step = [{ input = { path = "/die" } }, { input = { path = "/count" }, expect = [{ equals = "1" }] }]"#;
    started(ONCE, contract).suite(1);
}

#[test]
fn limits_hold_for_a_service() {
    faults(
        &started("repetitions = 1\noutput = \"4KiB\"", &get("/flood", 200)),
        "resource",
    );
    faults(
        &started("repetitions = 1\ntimeout = \"1s\"", &get("/hang", 200)),
        "timeout",
    );
    let deaf = "adapter = \"http\"\ncommand = [\"sleep\", \"60\"]";
    Project::with_runner(deaf, "timeout = \"300ms\"", &get("/", 200))
        .trialrun("run")
        .exits(2)
        .says("TRIALRUN_PORT");
}

fn running(server: &Server, contract: &str) -> Project {
    let keys = "secrets = [\"KEY\"]\nheaders = { authorization = \"Token ${KEY}\" }\nretries = 1";
    Project::with_runner(
        &format!("adapter = \"http\"\nurl = \"{}/api\"\n{keys}", server.url),
        LIVE,
        contract,
    )
    .env("KEY", KEY)
}

#[test]
fn a_running_service_gets_the_request_as_written() {
    let server = Server::start(|_| Reply::json(200, json!({"id": 7})));
    let input =
        r#"{ path = "/items?q=a b", headers = { x-case = "${KEY}" }, body = { name = "é" } }"#;
    running(&server, &case(input, "{ that = \"json.id\", equals = 7 }")).suite(0);
    let seen = &server.seen()[0];
    assert_eq!(
        (&*seen.method, &*seen.path, seen.json()),
        ("POST", "/api/items?q=a%20b", json!({"name": "é"}))
    );
    assert_eq!(seen.headers["authorization"], format!("Token {KEY}"));
    assert_eq!(
        (&*seen.headers["x-case"], &*seen.headers["content-type"]),
        ("${KEY}", "application/json")
    );
}

#[test]
fn a_running_services_outage_is_a_fault_unless_the_case_asks_for_that_status() {
    for (status, class, calls) in [
        (401, "auth", 1),
        (429, "rate-limit", 2),
        (500, "transport", 1),
        (503, "transport", 2),
    ] {
        let server = Server::start(move |_| Reply::json(status, json!({})));
        faults(&running(&server, &get("/", 200)), class);
        assert_eq!(server.seen().len(), calls, "{status}");
        running(&server, &get("/", status)).suite(0);
        running(
            &server,
            &case(
                "{ path = \"/\" }",
                &format!("{{ that = \"http.status == {status}\" }}"),
            ),
        )
        .suite(0);
    }
    running(
        &Server::start(|_| Reply::json(404, json!({}))),
        &get("/", 200),
    )
    .suite(1);
}

#[test]
fn a_status_is_asked_for_by_what_a_condition_means_and_not_by_its_spelling() {
    let server = Server::start(|_| Reply::json(403, json!({"code": 403})));
    let asking = |condition: &str| {
        let contract = format!(
            "[[case]]\nid = 'a'\ninput = {{ path = '/' }}\ndata = {{ refused = 403, fine = 200 }}
             expect = [{{ that = {condition:?} }}, {{ that = 'json.code == 403' }}]"
        );
        running(&server, &contract)
    };
    for condition in [
        "403 == http.status",
        "http['status'] == 400 + 3",
        "!(http.status != 403)",
        "int(http.?status.orValue(0)) == 403",
        "cel.bind(status, http.status, status == 401 || status == 403)",
        "data.refused == http.status",
        "http.status in [401, data.refused]",
        "steps[0].http.status == 403 && json.code > 0",
    ] {
        asking(condition).suite(0);
    }
    for condition in [
        "http.status == 4030 || json.code > 0",
        "http.status == data.fine",
        "http.status != 200 && json.code == 403",
        "!(http.status in [403])",
    ] {
        faults(&asking(condition), "auth");
    }
}
