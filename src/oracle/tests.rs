use fastrand::Rng;
use serde_json::{Value, json};

use super::{crash, stats::*};
use crate::format::FaultClass::{self, *};

#[track_caller]
fn close(found: f64, wanted: f64, within: f64) {
    assert!((found - wanted).abs() <= within, "{found} is not {wanted}");
}

#[test]
fn statistics_match_published_values() {
    for (passed, all, low, high) in [
        (0, 10, 0.0, 0.2775),
        (3, 3, 0.4385, 1.0),
        (4, 5, 0.3755, 0.9638),
        (460, 500, 0.8929, 0.9407),
    ] {
        let found = wilson(f64::from(passed) / all as f64, all);
        close(found.0, low, 5e-5);
        close(found.1, high, 5e-5);
    }
    close(2.0 * sign_test(209, 152), 0.003151, 5e-7);
    close(sign_test(0, 0), 1.0, 0.0);
    close(fisher((3, 3), (0, 3)), 1.0 / 20.0, 1e-12);
    close(fisher((3, 4), (1, 4)), 17.0 / 70.0, 1e-12);
    close(fisher((0, 0), (0, 0)), 1.0, 1e-12);
    let table = [
        ((true, true), 20),
        ((true, false), 5),
        ((false, true), 10),
        ((false, false), 15),
    ];
    let pairs: Vec<_> = table
        .into_iter()
        .flat_map(|(pair, count)| vec![pair; count])
        .collect();
    close(kappa(&pairs).unwrap(), 0.4, 1e-12);
    assert_eq!(kappa(&[(true, true); 3]), None);
    let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];
    close(deviation(&values, false).unwrap(), 2.0, 1e-12);
    close(
        deviation(&values, true).unwrap(),
        (32.0_f64 / 7.0).sqrt(),
        1e-12,
    );
    assert_eq!(
        (deviation(&[0.1; 7], true), deviation(&[1.0], false)),
        (Some(0.0), None)
    );
}

#[test]
fn the_pass_estimators_are_unbiased() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..200 {
        let (all, chance) = (rng.usize(1..10), rng.f64());
        let k = rng.usize(1..=all);
        let expectation = sum((0..1_u32 << all).map(|outcomes| {
            let passed = outcomes.count_ones() as usize;
            chance.powi(passed as i32)
                * (1.0 - chance).powi((all - passed) as i32)
                * all_among(passed, all, k)
        }));
        close(expectation, chance.powi(k as i32), 1e-12);
    }
}

#[test]
fn intervals_hold_their_rate_and_are_never_empty() {
    let rng = &mut Rng::with_seed(6);
    for _ in 0..2000 {
        let all = rng.usize(1..2000);
        let rate = [0, all, rng.usize(..=all)][rng.usize(..3)] as f64 / all as f64;
        let ((low, high), mirrored) = (wilson(rate, all), wilson(1.0 - rate, all));
        assert!(0.0 <= low && low <= rate && rate <= high && high <= 1.0 && high - low > 1e-3);
        close(low, 1.0 - mirrored.1, 1e-12);
    }
}

#[test]
fn neither_rounding_nor_order_decides() {
    let rng = &mut Rng::with_seed(7);
    for cases in [10, 30, 1000, 100_000] {
        // Thirds and tenths have no exact double, yet these average exactly 0.4.
        let mut rates: Vec<f64> = [1.0 / 3.0, 2.0 / 3.0, 0.1, 0.7, 0.2]
            .into_iter()
            .cycle()
            .take(cases)
            .collect();
        let found = mean(&rates).unwrap();
        assert!(at_least(found, 0.4) && at_least(0.4, found) && !at_least(found, 0.400_000_001));
        rng.shuffle(&mut rates);
        assert_eq!(mean(&rates), Some(found));
    }
}

fn guess(stderr: &str, input: Value) -> Option<FaultClass> {
    crash::environment_cause(stderr, &[&input])
        .or_else(|| crash::missing_program(stderr))
        .map(|cause| cause.0)
}

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"agent.py\", line 503, in <module>\n";

#[test]
fn environment_causes_are_recognised() {
    let python = |last: &str| format!("{TRACEBACK}    call()\n{last}\n");
    let node = format!(
        "TypeError: fetch failed\n{}  [cause]: Error: connect ECONNREFUSED 127.0.0.1:9\n      errno: -111,\n  }}\n}}\n\nNode.js v22.1.0",
        "    at node:internal/deps\n".repeat(20)
    );
    let chained = python("ConnectionRefusedError: [Errno 111]")
        + "\nDuring handling of the above exception, another exception occurred:\n\n"
        + &python("RuntimeError: no model");
    for (stderr, class) in [
        (&*node, Transport),
        (&chained, Transport),
        (
            &python("urllib.error.HTTPError: HTTP Error 503: Service Unavailable"),
            Transport,
        ),
        (
            &python("socket.gaierror: [Errno -3] Temporary failure in name resolution"),
            Transport,
        ),
        (
            &python("ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED]"),
            Transport,
        ),
        (
            &python("requests.exceptions.HTTPError: 401 Client Error: Unauthorized for url"),
            Auth,
        ),
        (&python("openai.RateLimitError: Error code: 429"), RateLimit),
        (&python("MemoryError"), Resource),
        (
            &python(
                "  File \"subprocess.py\", line 1, in _execute_child\n    raise x\nFileNotFoundError: 'jq'",
            ),
            Launch,
        ),
        ("curl: (22) The requested URL returned error: 403", Auth),
        ("curl: (6) Could not resolve host: api.invalid", Transport),
        ("Request failed with status code 502", Transport),
        ("HTTP/1.1 429 Too Many Requests", RateLimit),
        ("error: HTTP 500", Transport),
        ("You exceeded your current quota", RateLimit),
        ("agent.sh: 3: jq: not found", Launch),
        ("agent.sh: line 3: jq: command not found", Launch),
        ("/usr/bin/env: 'node': No such file or directory", Launch),
    ] {
        assert_eq!(guess(stderr, Value::Null), Some(class), "{stderr}");
    }
}

#[test]
fn a_targets_own_crash_is_not_taken_for_one() {
    for stderr in [
        &format!("{TRACEBACK}    raise_if('connection refused')\nKeyError: 429"),
        &format!(
            "HTTP 503, trying again\n{TRACEBACK}    x / 0\nZeroDivisionError: division by zero"
        ),
        &format!(
            "{TRACEBACK}    open(p)\nFileNotFoundError: [Errno 2] No such file or directory: 'out.txt'"
        ),
        &format!("connection refused\n{}", "step done\n".repeat(10)),
        "WARNING: HTTP 429, retrying\nerror: total does not add up",
        "thread 'main' panicked at src/http.rs:503:9:\nindex out of bounds: the len is 401",
        "/app/a.js:500\n  if (e.code == 'ECONNREFUSED') x.y\n      ^\n\nReferenceError: x is not defined",
        "order 503: not found",
        "AssertionError: expected 500 rows, got 403",
        "error: quota must be a number",
        "HTTP 404 Not Found",
        "",
    ] {
        assert_eq!(guess(stderr, Value::Null), None, "{stderr}");
    }
    assert_eq!(
        guess(
            "cannot classify: db connection refused",
            json!({"log": "db connection refused"})
        ),
        None
    );
}
