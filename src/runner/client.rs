//! The HTTP calls that trialrun makes itself, and the fault that each failure is.

use std::{
    collections::BTreeMap,
    io::Read,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use ureq::{
    Body,
    config::{Config, ConfigBuilder},
    http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri},
    typestate::AgentScope,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{Connector, DefaultConnector, NextTimeout},
    },
};
use url::Url;

use super::{environment::Environment, excerpt, launch_fault};
use crate::format::{Fault, FaultClass};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Keeps connections open between calls.
#[derive(Clone)]
pub struct Client(ureq::Agent);

impl Client {
    /// A proxy is used only if the runner itself lists `HTTPS_PROXY`, and only where TLS hides the key from it.
    pub fn new(url: &Url, host: &Environment) -> Result<Self, Fault> {
        let named = ["HTTPS_PROXY", "https_proxy"]
            .iter()
            .find_map(|name| host.variables.get(*name));
        let proxy = named
            .filter(|proxy| url.scheme() == "https" && !proxy.is_empty())
            .map(|p| ureq::Proxy::new(p));
        let proxy = proxy
            .transpose()
            .map_err(|error| launch_fault(format!("HTTPS_PROXY: {error}")))?;
        Ok(Self(ureq::Agent::with_parts(
            config().proxy(proxy).build(),
            DefaultConnector::new(),
            Addresses,
        )))
    }

    pub fn over(connector: impl Connector) -> Self {
        Self(ureq::Agent::with_parts(
            config().build(),
            connector,
            Addresses,
        ))
    }

    /// Returns once the head of the response is in. The deadline holds for its body too.
    pub fn send(
        &self,
        request: Request<Vec<u8>>,
        deadline: Instant,
    ) -> Result<Response<Body>, ureq::Error> {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(ureq::Error::Timeout(ureq::Timeout::Global));
        }
        let mut request = self
            .0
            .configure_request(request)
            .timeout_global(Some(left))
            .build();
        if request.body().is_empty()
            && !matches!(request.method().as_str(), "POST" | "PUT" | "PATCH")
        {
            return self.0.run(request.map(|_| ()));
        }
        let length = request.body().len().into();
        request.headers_mut().insert("content-length", length);
        self.0.run(request)
    }

    /// The whole response, unless its body is over `cap` bytes.
    pub fn fetch(
        &self,
        request: Request<Vec<u8>>,
        deadline: Instant,
        cap: u64,
    ) -> Result<Received, ureq::Error> {
        let (head, body) = self.send(request, deadline)?.into_parts();
        let mut bytes = Vec::new();
        // Counted after decompression, which ureq's own limit is not.
        body.into_reader()
            .take(cap.saturating_add(1))
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 > cap {
            return Err(ureq::Error::BodyExceedsLimit(cap));
        }
        Ok(Response::from_parts(head, bytes))
    }

    pub fn interrupt(&self) {
        self.0.clone().shutdown();
    }
}

pub type Received = Response<Vec<u8>>;

fn config() -> ConfigBuilder<AgentScope> {
    Config::builder()
        .http_status_as_error(false)
        .proxy(None)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .user_agent(concat!("trialrun/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .input_buffer_size(64 << 10)
        .output_buffer_size(64 << 10)
        .max_idle_connections(1024)
        .max_idle_connections_per_host(1024)
}

/// ureq starts a thread for every look-up with a timeout, even of a literal address.
#[derive(Debug)]
struct Addresses;

impl Resolver for Addresses {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let literal = uri
            .host()
            .and_then(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().ok());
        let Some((address, port)) = literal.zip(uri.port_u16()) else {
            return DefaultResolver::default().resolve(uri, config, timeout);
        };
        let mut found = self.empty();
        found.push(SocketAddr::new(address, port));
        Ok(found)
    }
}

pub fn parse_url(text: &str) -> Result<Url, Fault> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(launch_fault(format!(
            "`url` must begin with http:// or https:// and name a host: `{text}`"
        ))),
    }
}

/// `target`, a path with an optional query, below `base`. No text can make it name another host.
pub fn below(base: &Url, target: &str) -> Url {
    let (path, query) = target
        .split_once('?')
        .map_or((target, None), |(path, query)| (path, Some(query)));
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!(
            "{}/{}",
            base.path().trim_end_matches('/'),
            path.strip_prefix('/').unwrap_or(path)
        ));
    }
    let query: Vec<_> = base.query().into_iter().chain(query).collect();
    url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
    url
}

pub fn request(
    method: &str,
    url: &Url,
    headers: HeaderMap,
    body: Vec<u8>,
) -> Result<Request<Vec<u8>>, Fault> {
    let built = Request::builder()
        .method(method)
        .uri(url.as_str())
        .body(body);
    let mut request = built
        .map_err(|error| launch_fault(format!("cannot send {method} {}: {error}", url.path())))?;
    *request.headers_mut() = headers;
    Ok(request)
}

pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Fault> {
    let unfit = || {
        launch_fault(format!(
            "the header `{name}` has a character that HTTP does not allow"
        ))
    };
    Ok((
        name.parse().map_err(|_| unfit())?,
        value.parse().map_err(|_| unfit())?,
    ))
}

/// A runner's `headers`, with their variables filled in.
pub fn declared_headers(
    declared: &BTreeMap<String, String>,
    host: &Environment,
) -> Result<HeaderMap, Fault> {
    declared
        .iter()
        .map(|(name, value)| header(name, &host.expand(value)?))
        .collect()
}

/// The fault of a call that got no whole response.
pub fn broken(url: &Url, error: &ureq::Error) -> Fault {
    let origin = url.origin().ascii_serialization();
    match error {
        ureq::Error::Timeout(ureq::Timeout::Global) => Fault::new(
            FaultClass::Timeout,
            format!("{origin} did not finish its answer within the timeout"),
        ),
        ureq::Error::BodyExceedsLimit(cap) => Fault::new(
            FaultClass::Resource,
            format!("{origin} sent more than the `output` limit of {cap} bytes"),
        ),
        _ => Fault::new(
            FaultClass::Transport,
            format!("the call to {origin} failed: {error}"),
        )
        .retry_after(Duration::ZERO),
    }
}

/// The fault that a status other than 2xx stands for.
pub fn refused(url: &Url, response: &Received) -> Fault {
    let status = response.status().as_u16();
    let body = String::from_utf8_lossy(response.body());
    let origin = url.origin().ascii_serialization();
    let mut fault = status_fault(status, &format!("{origin} answered HTTP {status}"), &body);
    if let Some(wait) = &mut fault.retry_after {
        *wait = asked_wait(response.headers(), &body).unwrap_or_default();
    }
    fault
}

/// `detail` is the other side's own explanation.
pub fn status_fault(status: u16, what: &str, detail: &str) -> Fault {
    let parsed = serde_json::from_str::<serde_json::Value>(detail).unwrap_or_default();
    let said = excerpt(parsed["error"]["message"].as_str().unwrap_or(detail));
    let fault = |class| {
        Fault::new(
            class,
            if said.is_empty() {
                what.into()
            } else {
                format!("{what}: {said}")
            },
        )
    };
    match status {
        300..400 => Fault::new(
            FaultClass::Transport,
            format!("{what}, and redirects are not followed; mend `url`"),
        ),
        401..=403 | 407 => fault(FaultClass::Auth),
        // Google refuses a wrong key with a 400.
        400 if detail.contains("API_KEY_INVALID") => fault(FaultClass::Auth),
        // No wait refills a spent quota.
        429 if detail.contains("insufficient_quota") => fault(FaultClass::RateLimit),
        429 => fault(FaultClass::RateLimit).retry_after(Duration::ZERO),
        408 | 500.. => fault(FaultClass::Transport).retry_after(Duration::ZERO),
        _ => fault(FaultClass::Launch),
    }
}

fn asked_wait(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |date| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()?;
        Duration::try_from(then.duration_since(jiff::Timestamp::now())).ok()
    };
    // Google puts it in the body, as `"retryDelay": "34s"`.
    let in_body = || {
        seconds(
            body.split_once("\"retryDelay\"")?
                .1
                .split('"')
                .nth(1)?
                .strip_suffix('s')?,
        )
    };
    (text("retry-after-ms")
        .and_then(seconds)
        .map(|wait| wait / 1000))
    .or_else(|| text("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
    .or_else(in_body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_on_the_runners_host() {
        let base = parse_url("http://127.0.0.1:9/v1/?version=2").unwrap();
        assert_eq!(
            below(&base, "/a b?c=d").as_str(),
            "http://127.0.0.1:9/v1/a%20b?version=2&c=d"
        );
        for target in [
            "//other.invalid/x",
            "http://other.invalid/",
            "@other.invalid",
            "\\\\other.invalid",
        ] {
            assert_eq!(below(&base, target).origin(), base.origin());
        }
    }

    #[test]
    fn every_way_to_ask_for_a_wait_is_read() {
        let wait = |name, value: &str| {
            asked_wait(&HeaderMap::from_iter([header(name, value).unwrap()]), "")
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
            asked_wait(&HeaderMap::new(), r#"{"retryDelay": "34s"}"#),
            Some(Duration::from_secs(34))
        );
    }
}
