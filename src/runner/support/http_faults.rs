//! Decides which fault a failed HTTP call is, and whether it is worth a retry.

use std::{io, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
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
        _ => {
            let message = format!("the call to {origin} failed: {error}");
            Fault {
                is_shared: !may_have_been_sent(error),
                ..Fault::new(FaultClass::Transport, message).retry_after(Duration::ZERO)
            }
        }
    }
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
        *wait = requested_wait(response.headers(), &body).unwrap_or_default();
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
    let parsed: Value = serde_json::from_str(detail).unwrap_or_default();
    let explanation = excerpt(parsed["error"]["message"].as_str().unwrap_or(detail));
    let message = if explanation.is_empty() {
        summary.to_owned()
    } else {
        format!("{summary}: {explanation}")
    };
    match status {
        401 | 402 | 407 => Fault::new(FaultClass::Auth, message).shared(),
        // It may be about this request alone, as when a moderator blocks the prompt.
        403 => Fault::new(FaultClass::Auth, message),
        // Google refuses a wrong key with a 400.
        400 if detail.contains("API_KEY_INVALID") => Fault::new(FaultClass::Auth, message).shared(),
        // No wait refills a spent quota.
        429 if detail.contains("insufficient_quota") => {
            Fault::new(FaultClass::RateLimit, message).shared()
        }
        429 => Fault::new(FaultClass::RateLimit, message)
            .shared()
            .retry_after(Duration::ZERO),
        408 | 500.. => Fault::new(FaultClass::Transport, message).retry_after(Duration::ZERO),
        _ => Fault::new(FaultClass::Launch, message),
    }
}

/// How long the server asks its client to wait, in any of the ways that vendors have of saying so.
fn requested_wait(headers: &HeaderMap, body: &str) -> Option<Duration> {
    if let Some(wait) = header_text(headers, "retry-after-ms").and_then(parse_seconds) {
        return Some(wait / 1000);
    }
    if let Some(value) = header_text(headers, "retry-after")
        && let Some(wait) = parse_seconds(value).or_else(|| time_until(value))
    {
        return Some(wait);
    }
    // Google puts it in the body, as `"retryDelay": "34s"`.
    let (_, after_key) = body.split_once("\"retryDelay\"")?;
    let delay = after_key.split('"').nth(1)?;
    parse_seconds(delay.strip_suffix('s')?)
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
            requested_wait(
                &HeaderMap::from_iter([parse_header(name, value).unwrap()]),
                "",
            )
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
            requested_wait(&HeaderMap::new(), r#"{"retryDelay": "34s"}"#),
            Some(Duration::from_secs(34))
        );
    }
}
