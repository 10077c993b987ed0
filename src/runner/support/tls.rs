//! The authorities that trialrun's own calls trust: Mozilla's, the system's, and those in `SSL_CERT_FILE`.

use std::path::Path;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{environment::RunnerEnvironment, faults::launch_fault};
use crate::format::Fault;

pub fn config(environment: &RunnerEnvironment) -> Result<TlsConfig, Fault> {
    // The host's `SSL_CERT_FILE` and `SSL_CERT_DIR` take the place of the system's, as they do for other programs.
    let mut trusted = rustls_native_certs::load_native_certs().certs;
    if let Some(file) = environment.variables.get("SSL_CERT_FILE") {
        let loaded = rustls_native_certs::load_certs_from_paths(Some(Path::new(file)), None);
        if let Some(error) = loaded.errors.first() {
            return Err(launch_fault(format!("the runner's SSL_CERT_FILE: {error}")));
        }
        trusted.extend(loaded.certs);
    }
    let all = trusted
        .iter()
        .chain(webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    let roots = RootCerts::from(all.map(|der| Certificate::from_der(der).to_owned()));
    Ok(TlsConfig::builder().root_certs(roots).build())
}
