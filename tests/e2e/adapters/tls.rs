//! Calls over TLS, to a server on loopback whose certificate comes from an authority of the test's own.

use std::{
    io::Write,
    sync::{
        Arc,
        mpsc::{Receiver, channel},
    },
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned, crypto::aws_lc_rs, pki_types::PrivateKeyDer,
};
use serde_json::json;

use super::{
    KEY, LIVE, case, faults,
    model::{anthropic_message, chat_runner, saying},
    says_yes,
    server::Reply,
    sockets::{listen, read_request},
    with_stand_in,
};
use crate::{project::Project, skip};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

struct TlsServer {
    port: u16,
    requests: Receiver<String>,
    /// Holds `own.pem`, the authority that signed the server's certificate, and `other.pem`, one that did not.
    authorities: Project,
}

impl TlsServer {
    /// Its certificate is for the name `localhost` alone.
    fn start(reply: Reply) -> Self {
        let own = authority("own");
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        let chain = vec![params.signed_by(&key, &own).unwrap().der().clone()];
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        let config = Arc::new(config.unwrap());
        let reply = reply.header("connection: close");
        let (received, requests) = channel();
        let port = listen(move |socket| {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            received.send(read_request(&mut stream)?).unwrap();
            stream.write_all(reply.0.as_bytes())?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        let authorities = Project::empty()
            .file("own.pem", own.pem())
            .file("other.pem", authority("other").pem());
        Self {
            port,
            requests,
            authorities,
        }
    }

    fn url(&self) -> String {
        format!("https://localhost:{}", self.port)
    }

    fn path(&self, file: &str) -> String {
        self.authorities.path(file).display().to_string()
    }

    /// Requires that the call is a fault that names the remedy and sends nothing, until the authority is trusted.
    #[track_caller]
    fn is_reached_only_with_its_authority(&self, project: Project) {
        let project = project.env("SSL_CERT_FILE", self.path("other.pem"));
        faults(&project, "transport");
        project
            .trialrun("run")
            .says("is not trusted")
            .says("SSL_CERT_FILE");
        assert!(self.requests.try_recv().is_err());

        project.env("SSL_CERT_FILE", self.path("own.pem")).suite(0);
        assert!(self.requests.try_recv().unwrap().contains(KEY));
    }
}

fn chat_at(url: &str, runner: &str) -> Project {
    Project::with_runner(
        &format!("{}\n{runner}", chat_runner(url)),
        LIVE,
        &says_yes(),
    )
    .env("KEY", KEY)
}

#[test]
fn chat_trusts_the_hosts_authorities_and_no_other() {
    let server = TlsServer::start(saying("yes"));
    server.is_reached_only_with_its_authority(chat_at(&server.url(), ""));
}

#[test]
fn an_authority_may_be_in_the_hosts_folder_or_be_the_runners_own() {
    let server = TlsServer::start(saying("yes"));
    chat_at(&server.url(), "")
        .env("SSL_CERT_DIR", server.path(""))
        .suite(0);
    let naming = |file| {
        chat_at(&server.url(), "env_file = '.env'")
            .file(".env", format!("SSL_CERT_FILE={}", server.path(file)))
    };
    naming("own.pem").suite(0);
    naming("gone.pem").trialrun("run").exits(2).says("gone.pem");
}

#[test]
fn a_trusted_certificate_for_another_name_is_refused() {
    let server = TlsServer::start(saying("yes"));
    let by_address = server.url().replace("localhost", "127.0.0.1");
    let project = chat_at(&by_address, "").env("SSL_CERT_FILE", server.path("own.pem"));
    project.trialrun("run").exits(2).says("not valid for name");
    assert!(server.requests.try_recv().is_err());
}

#[test]
fn the_relay_trusts_the_hosts_authorities_and_no_other() {
    let message = anthropic_message(json!([{"type": "text", "text": "yes"}]), "end_turn");
    let server = TlsServer::start(Reply::json(200, message));
    let script = r#"
        [ "$1" = --version ] && { echo 9.8.7; exit; }
        ./stand-in "$ANTHROPIC_BASE_URL/v1/messages" "x-api-key: $ANTHROPIC_API_KEY" '{}' | grep -q '"yes"' &&
            echo '{"type":"result","subtype":"success","session_id":"s","result":"yes"}'"#;
    let runner = format!(
        "adapter = 'claude'\nmodel = 'm'\ncommand = ['sh', 'cli.sh']\nurl = '{}'",
        server.url()
    );
    let project = Project::with_runner(&runner, LIVE, &says_yes()).file("cli.sh", script);
    server.is_reached_only_with_its_authority(with_stand_in(project).env("ANTHROPIC_API_KEY", KEY));
}

#[test]
fn a_target_makes_its_own_call_through_the_egress_proxy_with_the_hosts_authorities() {
    if skip::without("curl") {
        return;
    }
    let server = TlsServer::start(Reply::new(200, "text/plain", "hello"));
    // A listed loopback port could be reached directly, so curl also prints the proxy's answer to its CONNECT.
    let script = format!(
        r#"curl -sS --noproxy '' --proxy "$HTTPS_PROXY" --cacert "$SSL_CERT_FILE" -w ' %{{http_connect}}' {}/greeting"#,
        server.url()
    );
    let runner = format!(
        "egress = ['localhost:{}']\nfault_exit_codes = [60]\nretries = 0",
        server.port
    );
    let trusting = |file| {
        Project::shell_with(
            &script,
            &runner,
            LIVE,
            &case("'ask'", "{ equals = 'hello 200' }"),
        )
        .env("SSL_CERT_FILE", server.path(file))
    };
    trusting("other.pem")
        .trialrun("run")
        .exits(2)
        .says("certificate");
    assert!(server.requests.try_recv().is_err());
    trusting("own.pem").suite(0);
    assert!(
        server
            .requests
            .try_recv()
            .unwrap()
            .starts_with("GET /greeting ")
    );
}
