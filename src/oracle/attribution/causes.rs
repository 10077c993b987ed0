//! The patterns of error messages that name a cause in the environment.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::format::FaultClass;

const OUT_OF_RESOURCES: &[&str] = &[
    r"out of memory",
    r"\bMemoryError\b",
    r"OutOfMemoryError",
    r"cannot allocate memory",
    r"memory allocation of \d+ bytes failed",
    r"std::bad_alloc",
    r"\bENOMEM\b",
    r"no space left on device",
    r"\bENOSPC\b",
    r"disk quota exceeded",
    r"can(no|')t fork",
    r"\bfork: (retry|resource temporarily unavailable)",
    r"can't start new thread",
];

const RATE_LIMITED: &[&str] = &[
    r"\bRateLimitError\b",
    r"rate_limit_(error|exceeded)",
    r"rate.limit (exceeded|reached)",
    r"insufficient_quota",
    r"quota (exceeded|exhausted)",
    r"exceeded your (current )?quota",
    r"RESOURCE_EXHAUSTED",
    r"credit balance is too low",
];

const MISSING_OR_REJECTED_KEY: &[&str] = &[
    r"could not resolve authentication method",
    r"\bmissing credentials\b",
    r"unable to locate credentials",
    r"\bapi[ _-]?key\b.{0,40}\b(is (missing|not set|required)|must be set|not (found|valid))",
    r"\b(no|missing) api[ _-]?key\b",
    r"\b(Authentication|PermissionDenied)Error: 40[13]\b",
    r"\b(invalid|incorrect)[ _](x-)?api[ _-]key\b",
    r"\bauthentication_error\b",
];

const UNREACHABLE: &[&str] = &[
    r"connection refused",
    r"\bConnectionRefusedError\b",
    r"connection reset by peer",
    r"\bE(CONNREFUSED|CONNRESET|NETUNREACH|HOSTUNREACH|NOTFOUND|AI_AGAIN)\b",
    r"network is unreachable",
    r"no route to host",
    r"failed to connect to \S+ port",
    r"\bAPIConnectionError\b",
    r"\boverloaded_error\b",
    r"\b(InternalServer|Overloaded|ServiceUnavailable|API(Status)?)Error: 5\d\d\b",
];

const CALL_TIMED_OUT: &[&str] = &[
    r"\bAPI(Connection)?TimeoutError\b",
    r"\b(Read|Connect|Headers)Timeout(Error)?\b",
    r"\bETIMEDOUT\b",
    r"\b(request|connection) timed out\b",
    r"^curl: \(28\)",
];

const UNKNOWN_MODEL: &[&str] = &[
    r"\bmodel_not_found\b",
    r"\b404\b.*\bnot_found_error\b",
    r"\b404\b.*\bmodels?\b.*\b(does not exist|not found)",
];

const DNS_FAILURE: &[&str] = &[
    r"could not resolve (host|proxy)",
    r"name or service not known",
    r"temporary failure in name resolution",
    r"nodename nor servname",
    r": no such host",
    r"failed to lookup address",
    r"unable to resolve host",
    r"\bUnknownHostException\b",
];

/// Cargo, Go and uv are told that a trial without `egress` is offline, and say this of a package that is not cached.
const NOT_CACHED: &[&str] = &[
    r"you're using offline mode",
    r"but --offline was specified",
    r"offline mode \(via `--offline`\)",
    r"disabled by GOPROXY=off",
    r"network (connectivity is|was) disabled",
];

const TLS_FAILURE: &[&str] = &[
    r"certificate[ _]verify[ _]failed",
    r"ssl certificate problem",
    r"unable to (get local issuer|verify the first) certificate",
    r"self.signed certificate",
    r"x509: certificate",
    r"(tls|ssl) handshake (fail|time|error)",
    r"\bSSL(CertVerification|Handshake)?(Error|Exception)\b",
    r"invalid peer certificate",
];

const MISSING_PROGRAM: &[&str] = &[
    r"\S: command not found",
    r"command not found: \S",
    r"^\S+: (line )?\d+: (exec: )?\S+: not found$",
    r"\bspawn(Sync)? \S+ ENOENT",
    r"executable file not found",
    r"^(/usr/bin/)?env: .+: no such file",
    r": bad interpreter",
    r"error while loading shared libraries",
    r"^make(\[\d+\])?: (?-i:[a-z])[\w+-]*: no such file or directory$",
];

/// The ways in which a message calls a number an HTTP status.
const STATUS_LABELS: &[&str] = &[
    r"http(/[\d.]+)?( ?error)?( status)?( code)?",
    r"status[ _]?code",
    r"response code",
    r"error code",
    r"api ?error",
    r"returned error",
    r"(response|server returned|failed with) status",
];

/// Each pattern with the fault that it points to. The first that matches a line decides.
static CAUSES: LazyLock<Vec<(FaultClass, Regex)>> = LazyLock::new(|| {
    let too_many_requests = http_status("429", "too many requests|client error|rate.?limit");
    let not_authorised = http_status("401|403", "unauthori[sz]ed|forbidden|client error");
    let server_error = http_status(
        r"5\d\d",
        "internal server error|server error|bad gateway|service (temporarily )?unavailable|gateway time-?out|overloaded",
    );
    vec![
        (FaultClass::Resource, any_of(OUT_OF_RESOURCES)),
        (FaultClass::RateLimit, too_many_requests),
        (FaultClass::RateLimit, any_of(RATE_LIMITED)),
        (FaultClass::Auth, not_authorised),
        (FaultClass::Auth, any_of(MISSING_OR_REJECTED_KEY)),
        (FaultClass::Transport, server_error),
        (FaultClass::Transport, any_of(UNREACHABLE)),
        (FaultClass::Transport, any_of(DNS_FAILURE)),
        (FaultClass::Transport, any_of(NOT_CACHED)),
        (FaultClass::Transport, any_of(TLS_FAILURE)),
        (FaultClass::Transport, any_of(CALL_TIMED_OUT)),
        (FaultClass::Launch, any_of(UNKNOWN_MODEL)),
        (FaultClass::Launch, any_of(MISSING_PROGRAM)),
    ]
});

/// The fault that a line names, if it names one.
pub fn classify(line: &str) -> Option<FaultClass> {
    let (class, _) = CAUSES.iter().find(|(_, pattern)| pattern.is_match(line))?;
    Some(*class)
}

/// Whether the line says that a host's name could not be looked up.
pub fn is_failed_lookup(line: &str) -> bool {
    static LOOKUP: LazyLock<Regex> = LazyLock::new(|| any_of(DNS_FAILURE));
    LOOKUP.is_match(line)
}

/// A bare number is never enough: it must be called an HTTP status, or come with that status's name.
fn http_status(codes: &str, names: &str) -> Regex {
    let label = STATUS_LABELS.join("|");
    let labelled = format!(r#"\b({label})["':= (]{{1,4}}({codes})\b"#);
    let named = format!(r"\b({codes})\b[ :(\-]{{1,3}}({names})");
    any_of(&[&labelled, &named])
}

fn any_of(patterns: &[&str]) -> Regex {
    RegexBuilder::new(&patterns.join("|"))
        .case_insensitive(true)
        .build()
        .expect("a valid pattern")
}
