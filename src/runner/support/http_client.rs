//! The client for the HTTP calls that trialrun makes itself. It follows no redirect, and ignores the host's proxy
//! variables.

use std::{
    io::Read,
    net::{IpAddr, SocketAddr},
    time::{Duration, Instant},
};

use ureq::{
    Body, Proxy,
    config::{Config, ConfigBuilder},
    http::{Request, Response, Uri},
    typestate::AgentScope,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{Connector, DefaultConnector, NextTimeout},
    },
};
use url::Url;

use super::{environment::RunnerEnvironment, faults::launch_fault, reset_guard::ResetGuard, tls};
use crate::format::Fault;

pub const PROXY_VARIABLES: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A request with its whole body.
pub type HttpRequest = Request<Vec<u8>>;
/// A response with its whole body.
pub type HttpResponse = Response<Vec<u8>>;

/// An HTTP client that keeps connections open between calls.
pub struct HttpClient(ureq::Agent);

impl HttpClient {
    /// A client for calls to `url`.
    pub fn new(url: &Url, environment: &RunnerEnvironment) -> Result<Self, Fault> {
        let mut config = base_config().proxy(proxy_for(url, environment)?);
        if url.scheme() == "https" {
            config = config.tls_config(tls::config(environment)?);
        }
        Ok(Self::with_parts(config.build(), DefaultConnector::new()))
    }

    /// A client that gets its connections from `connector`.
    pub fn with_connector(connector: impl Connector) -> Self {
        Self::with_parts(base_config().build(), connector)
    }

    fn with_parts(config: Config, connector: impl Connector) -> Self {
        Self(ureq::Agent::with_parts(
            config,
            connector.chain(ResetGuard),
            LiteralFirstResolver,
        ))
    }

    /// Returns once the head of the response is in. The deadline holds for its body too.
    pub fn send(
        &self,
        request: HttpRequest,
        deadline: Instant,
    ) -> Result<Response<Body>, ureq::Error> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        if time_left.is_zero() {
            return Err(ureq::Error::Timeout(ureq::Timeout::Global));
        }
        let mut request = self
            .0
            .configure_request(request)
            .timeout_global(Some(time_left))
            .build();
        let method_takes_body = matches!(request.method().as_str(), "POST" | "PUT" | "PATCH");
        if request.body().is_empty() && !method_takes_body {
            return self.0.run(request.map(|_| ()));
        }
        let length = request.body().len().into();
        request.headers_mut().insert("content-length", length);
        self.0.run(request)
    }

    /// Returns the whole response, unless its body is over `max_bytes`.
    pub fn fetch(
        &self,
        request: HttpRequest,
        deadline: Instant,
        max_bytes: u64,
    ) -> Result<HttpResponse, ureq::Error> {
        let (head, body) = self.send(request, deadline)?.into_parts();
        let mut bytes = Vec::new();
        // This counts after decompression, which ureq's own limit does not.
        body.into_reader()
            .take(max_bytes.saturating_add(1))
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_bytes {
            return Err(ureq::Error::BodyExceedsLimit(max_bytes));
        }
        Ok(Response::from_parts(head, bytes))
    }

    /// Ends the calls in flight.
    pub fn interrupt(&self) {
        self.0.clone().shutdown();
    }
}

/// A proxy is used only if the runner itself lists `HTTPS_PROXY`, and only where TLS hides the key from it.
fn proxy_for(url: &Url, environment: &RunnerEnvironment) -> Result<Option<Proxy>, Fault> {
    let address = PROXY_VARIABLES
        .iter()
        .find_map(|name| environment.variables.get(*name));
    match address {
        Some(address) if url.scheme() == "https" && !address.is_empty() => Proxy::new(address)
            .map(Some)
            .map_err(|error| launch_fault(format!("HTTPS_PROXY: {error}"))),
        _ => Ok(None),
    }
}

/// The settings that all clients share. A status is never an error here, since each adapter judges it for itself.
fn base_config() -> ConfigBuilder<AgentScope> {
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

/// Resolves a literal address on the spot. ureq would start a thread for it, as for every look-up with a timeout.
#[derive(Debug)]
struct LiteralFirstResolver;

impl Resolver for LiteralFirstResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let Some(address) = literal_address(uri) else {
            return DefaultResolver::default().resolve(uri, config, timeout);
        };
        let mut addresses = self.empty();
        addresses.push(address);
        Ok(addresses)
    }
}

fn literal_address(uri: &Uri) -> Option<SocketAddr> {
    let ip: IpAddr = uri.host()?.trim_matches(['[', ']']).parse().ok()?;
    Some(SocketAddr::new(ip, uri.port_u16()?))
}
