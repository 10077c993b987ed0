//! Builds URLs, headers and requests from what a manifest or a case says. Whatever is malformed is a `launch` fault.

use std::collections::BTreeMap;

use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request};
use url::Url;

use super::{environment::RunnerEnvironment, faults::launch_fault, http_client::HttpRequest};
use crate::format::Fault;

/// Parses a runner's `url`, which must be `http` or `https`.
pub fn parse_url(text: &str) -> Result<Url, Fault> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(launch_fault(format!(
            "`url` must begin with http:// or https:// and name a host: `{text}`"
        ))),
    }
}

/// Appends `target`, a path with an optional query, to `base`. Unlike with `Url::join`, no text can make the result
/// name another host.
pub fn url_below(base: &Url, target: &str) -> Url {
    let (path, query) = match target.split_once('?') {
        Some((path, query)) => (path, Some(query)),
        None => (target, None),
    };
    let mut url = base.clone();
    if !path.is_empty() {
        let parent = base.path().trim_end_matches('/');
        let child = path.strip_prefix('/').unwrap_or(path);
        url.set_path(&format!("{parent}/{child}"));
    }
    match (base.query(), query) {
        (Some(first), Some(second)) => url.set_query(Some(&format!("{first}&{second}"))),
        (first, second) => url.set_query(first.or(second)),
    }
    url
}

pub fn build_request(
    method: &str,
    url: &Url,
    headers: HeaderMap,
    body: Vec<u8>,
) -> Result<HttpRequest, Fault> {
    let mut request = Request::builder()
        .method(method)
        .uri(url.as_str())
        .body(body)
        .map_err(|error| launch_fault(format!("cannot send {method} {}: {error}", url.path())))?;
    *request.headers_mut() = headers;
    Ok(request)
}

/// Parses one header. The fault leaves the value out, since it may be a secret.
pub fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Fault> {
    match (name.parse(), value.parse()) {
        (Ok(name), Ok(value)) => Ok((name, value)),
        _ => Err(launch_fault(format!(
            "the header `{name}` has a character that HTTP does not allow"
        ))),
    }
}

/// A runner's `headers`, with their variables filled in.
pub fn expand_headers(
    declared: &BTreeMap<String, String>,
    environment: &RunnerEnvironment,
) -> Result<HeaderMap, Fault> {
    declared
        .iter()
        .map(|(name, value)| parse_header(name, &environment.expand(value)?))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_on_the_runners_host() {
        let base = parse_url("http://127.0.0.1:9/v1/?version=2").unwrap();
        assert_eq!(
            url_below(&base, "/a b?c=d").as_str(),
            "http://127.0.0.1:9/v1/a%20b?version=2&c=d"
        );
        for target in [
            "//other.invalid/x",
            "http://other.invalid/",
            "@other.invalid",
            "\\\\other.invalid",
        ] {
            assert_eq!(url_below(&base, target).origin(), base.origin());
        }
    }
}
