//! Decides which fault a failed HTTP call is, and whether it is worth a retry.

use std::{io, sync::LazyLock, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use regex::Regex;
use serde_json::Value;
use ureq::http::HeaderMap;
use url::Url;

use super::{faults::excerpt, http_client::HttpResponse};
use crate::format::{Fault, FaultClass};

/// The fault of a call that got no whole response.
pub fn call_fault(url: &Url, error: &ureq::Error) -> Fault {
    let origin = url.origin().ascii_serialization();
    match error {
        ureq::Error::Timeout(ureq::Timeout::Global) => Fault::new(
            FaultClass::Timeout,
            format!("{origin} did not finish its answer within the timeout"),
        ),
        ureq::Error::BodyExceedsLimit(limit) => Fault::new(
            FaultClass::Resource,
            format!("{origin} sent more than the `output` limit of {limit} bytes"),
        ),
        ureq::Error::Io(cause) if is_untrusted_certificate(cause) => {
            let message = format!(
                "the certificate of {origin} is not trusted ({cause}); `SSL_CERT_FILE` can name its authority"
            );
            Fault::new(FaultClass::Transport, message).shared()
        }
        ureq::Error::ConnectProxyFailed(reason) if reason.contains("407") => {
            let message = format!("the proxy in `HTTPS_PROXY` refused its login: {reason}");
            Fault::new(FaultClass::Auth, message).shared()
        }
        _ => {
            let message = format!("the call to {origin} failed: {error}");
            Fault {
                is_shared: !may_have_been_sent(error),
                ..Fault::new(FaultClass::Transport, message).retry_after(Duration::ZERO)
            }
        }
    }
}

fn is_untrusted_certificate(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData && error.to_string().contains("certificate")
}

/// A connection that was never made cannot have failed over what one case asks.
fn may_have_been_sent(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => error.kind() != io::ErrorKind::ConnectionRefused,
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => false,
        _ => true,
    }
}

/// The fault of a response whose status is not 2xx, with the wait that the server asks for.
pub fn response_fault(url: &Url, response: &HttpResponse) -> Fault {
    let status = response.status().as_u16();
    let body = String::from_utf8_lossy(response.body());
    let origin = url.origin().ascii_serialization();
    let mut fault = status_fault(status, &format!("{origin} answered HTTP {status}"), &body);
    if let Some(wait) = &mut fault.retry_after {
        *wait = wait_in_headers(response.headers()).unwrap_or(*wait);
    }
    fault
}

/// The fault that an HTTP status stands for. `summary` begins its message, and `detail` is the other side's own
/// explanation, as text or as a JSON error.
pub fn status_fault(status: u16, summary: &str, detail: &str) -> Fault {
    if (300..400).contains(&status) {
        let message = format!("{summary}, and redirects are not followed; mend `url`");
        return Fault::new(FaultClass::Transport, message);
    }
    let parsed: Value = crate::expr::read_json(detail).unwrap_or_default();
    let explanation = excerpt(parsed["error"]["message"].as_str().unwrap_or(detail));
    let message = if explanation.is_empty() {
        summary.to_owned()
    } else {
        format!("{summary}: {explanation}")
    };
    let wait = wait_in_text(detail).unwrap_or_default();
    match status {
        401 | 402 | 407 => Fault::new(FaultClass::Auth, message).shared(),
        // It may be about this request alone, as when a moderator blocks the prompt.
        403 => Fault::new(FaultClass::Auth, message),
        // No wait refills a spent quota.
        429 if detail.contains("insufficient_quota") => {
            Fault::new(FaultClass::RateLimit, message).shared()
        }
        429 => Fault::new(FaultClass::RateLimit, message)
            .shared()
            .passing_trouble()
            .retry_after(wait),
        408 | 409 | 500.. => Fault::new(FaultClass::Transport, message)
            .passing_trouble()
            .retry_after(wait),
        _ => Fault::new(FaultClass::Launch, message),
    }
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    if let Some(wait) = header_text(headers, "retry-after-ms").and_then(parse_seconds) {
        return Some(wait / 1000);
    }
    let value = header_text(headers, "retry-after")?;
    parse_seconds(value).or_else(|| time_until(value))
}

/// Google writes `"retryDelay": "34s"`, and OpenAI, inside a stream, "Please try again in 11.054s".
fn wait_in_text(detail: &str) -> Option<Duration> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:"retryDelay":\s*"|[Tt]ry again in )([\d.]+) ?(ms|s)"#)
            .expect("a valid pattern")
    });
    let found = WAIT.captures(detail)?;
    let wait = parse_seconds(&found[1])?;
    Some(if &found[2] == "ms" { wait / 1000 } else { wait })
}

fn header_text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// The time from now until an HTTP date, unless that has passed.
fn time_until(date: &str) -> Option<Duration> {
    let then = DateTimeParser::new().parse_timestamp(date).ok()?;
    Duration::try_from(then.duration_since(Timestamp::now())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::support::http_request::parse_header;

    #[test]
    fn every_way_to_ask_for_a_wait_is_read() {
        let wait = |name, value: &str| {
            wait_in_headers(&HeaderMap::from_iter([parse_header(name, value).unwrap()]))
        };
        assert_eq!(wait("retry-after", "7"), Some(Duration::from_secs(7)));
        assert_eq!(
            wait("retry-after-ms", "250"),
            Some(Duration::from_millis(250))
        );
        assert!(
            wait("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT").unwrap()
                > Duration::from_secs(3600)
        );
        for nonsense in ["-1", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert_eq!(wait("retry-after", nonsense), None);
        }
        assert_eq!(
            wait_in_text(r#"{"retryDelay": "34s"}"#),
            Some(Duration::from_secs(34))
        );
        assert_eq!(
            wait_in_text("Please try again in 250ms."),
            Some(Duration::from_millis(250))
        );
    }
}
