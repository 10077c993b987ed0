//! Serves one trial's mocks to its programs, and finds out whether they reached them.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde_json::{Value, json};

use super::{mcp, responder::MockResponder};
use crate::{
    expr::read_json,
    format::{Answer, Basis, Callee, Fault},
    runner::support::{
        faults::{excerpt, launch_fault},
        json::texts_in,
        loopback::{LoopbackServer, new_token},
    },
    sandbox::Workspace,
};

/// An agent CLI is started with this, which names the variable that it gives only to the model's commands. Its own
/// calls, as of `git`, then get the real program.
pub const HARNESS_VARIABLE: &str = "TRIALRUN_HARNESS";

const CLIENT: &str = include_str!("client.sh");
const BASH: &str = "/bin/bash";
/// How long a connection may take to show the token.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

pub struct MockServer {
    listener: LoopbackServer,
    state: Arc<MockServerState>,
}

struct MockServerState {
    token: String,
    responder: Arc<MockResponder>,
    contacts: Mutex<MockContacts>,
}

/// What the trial's programs have had to do with the mocks, beside the calls on record.
#[derive(Default)]
struct MockContacts {
    /// The MCP servers whose tools were listed or called.
    servers: BTreeSet<String>,
    /// The command lines for which an agent CLI was given the real program.
    harness_commands: BTreeSet<Vec<String>>,
}

/// An MCP server on stdio, which takes no arguments.
pub struct MockedMcpServer {
    pub name: String,
    pub command: PathBuf,
}

/// The `mcpServers` table of most clients' settings.
pub fn mcp_settings(servers: &[MockedMcpServer]) -> Value {
    servers
        .iter()
        .map(|server| (&server.name, json!({"command": server.command, "args": []})))
        .collect()
}

impl MockServer {
    pub fn start(responder: Arc<MockResponder>) -> Result<Self, Fault> {
        if !Path::new(BASH).exists() {
            return Err(launch_fault(format!("mocks need {BASH}: install Bash")).shared());
        }
        let state = Arc::new(MockServerState {
            token: new_token()?,
            responder,
            contacts: Mutex::default(),
        });
        let served = state.clone();
        let listener = LoopbackServer::start(move |client| served.serve(client))
            .map_err(|error| launch_fault(format!("cannot serve the mocks: {error}")))?;
        Ok(Self { listener, state })
    }

    pub fn port(&self) -> u16 {
        self.listener.address.port()
    }

    fn commands(&self) -> impl Iterator<Item = &String> {
        let callees = self.state.responder.callees().into_iter();
        callees
            .filter(|callee| callee.is_command())
            .map(|callee| &callee.name)
    }

    fn servers(&self) -> BTreeSet<&String> {
        let callees = self.state.responder.callees().into_iter();
        callees.flat_map(|callee| &callee.server).collect()
    }

    /// Puts the commands on the workspace's `PATH`, and returns the servers that the target must be told of.
    pub fn install(&self, workspace: &mut Workspace) -> Result<Vec<MockedMcpServer>, Fault> {
        for name in self.commands() {
            workspace.provide_script(&format!("bin/{name}"), &self.client("command", name))?;
        }
        let mut servers = Vec::new();
        for name in self.servers() {
            servers.push(MockedMcpServer {
                name: name.clone(),
                command: workspace
                    .provide_script(&format!("mcp/{name}"), &self.client("mcp", name))?,
            });
        }
        Ok(servers)
    }

    /// The reader of contracts lets no name through that a shell would need quoted.
    fn client(&self, kind: &str, name: &str) -> String {
        CLIENT
            .replace("@PORT@", &self.port().to_string())
            .replace("@TOKEN@", &self.state.token)
            .replace("@KIND@", kind)
            .replace("@NAME@", name)
    }

    /// Fails if the target went without a mock, since the calls on record then say nothing of what it would do.
    pub fn check_reached(&self, turns: &[Answer], workspace: &Workspace) -> Result<(), Fault> {
        let contacts = self.state.contacts();
        // A program that crashed may never have got as far as its servers.
        if !turns.iter().any(Answer::crashed)
            && let Some(server) = self
                .servers()
                .into_iter()
                .find(|name| !contacts.servers.contains(*name))
        {
            return Err(launch_fault(format!(
                "the mocked MCP server `{server}` never reached the target, which neither listed nor called its tools. \
                 An agent's own settings may turn it off, and a `command` finds it in the file at TRIALRUN_MCP_CONFIG"
            )));
        }
        let started = workspace.commands().unwrap_or_default();
        for name in self.commands() {
            if let Some(line) = started.iter().find(|line| contacts.is_bypass(name, line)) {
                return Err(launch_fault(format!(
                    "the mock of `{name}` never reached the target, which started the real program: {}. \
                     A mock is found only by its bare name, on the PATH that the target is given",
                    excerpt(&line.join(" "))
                )));
            }
            if turns.iter().any(|turn| shell_did_not_find(name, turn)) {
                let fault = launch_fault(format!(
                    "the mock of `{name}` never reached the target, whose shell did not find it: something replaced PATH"
                ));
                return Err(fault.with_basis(Basis::Guessed));
            }
        }
        Ok(())
    }
}

impl MockContacts {
    /// The audit keeps only the first words of a long command line.
    fn is_bypass(&self, name: &str, line: &[String]) -> bool {
        let Some((program, args)) = line.split_first() else {
            return false;
        };
        let mut allowed = self.harness_commands.iter();
        Path::new(program).ends_with(name)
            && !allowed.any(|own| own[0] == name && own[1..].starts_with(args))
    }
}

fn shell_did_not_find(name: &str, turn: &Answer) -> bool {
    let outputs = turn
        .tools
        .iter()
        .flatten()
        .flat_map(|call| texts_in(&call.output));
    let complaints = [
        format!(": {name}: command not found"),
        format!(": {name}: not found"),
    ];
    let is_complaint = |text: &str| complaints.iter().any(|complaint| text.contains(complaint));
    // A mock may play a program that is not installed.
    let is_played = turn
        .mock_calls
        .iter()
        .any(|call| is_complaint(&call.output));
    !is_played && outputs.chain([turn.stderr.as_str()]).any(is_complaint)
}

impl MockServerState {
    fn contacts(&self) -> MutexGuard<'_, MockContacts> {
        self.contacts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(GREETING_TIMEOUT))?;
        let mut client = MockClient(BufReader::new(stream).take(self.token.len() as u64 + 1));
        if client.receive()? != self.token {
            return Ok(());
        }
        stream.set_read_timeout(None)?;
        client.0.set_limit(self.responder.limit);
        let kind = client.receive()?;
        let name = client.receive()?;
        let outcome = match kind.as_str() {
            "mcp" => self.serve_mcp(&mut client, &name),
            _ => self.serve_command(&mut client, name),
        };
        if client.0.limit() == 0 {
            self.responder.note_overflow();
        }
        outcome
    }

    fn serve_mcp(&self, client: &mut MockClient, server: &str) -> io::Result<()> {
        loop {
            let message = read_json(&client.receive()?).unwrap_or_default();
            if matches!(
                message["method"].as_str(),
                Some("tools/list" | "tools/call")
            ) {
                self.contacts().servers.insert(server.into());
            }
            let response = mcp::respond(&self.responder, server, &message);
            client.send(&[&response.map_or(String::new(), |json| format!("{json}\n"))])?;
        }
    }

    fn serve_command(&self, client: &mut MockClient, name: String) -> io::Result<()> {
        let caller = client.receive()?;
        let count: usize = client.receive()?.parse().map_err(io::Error::other)?;
        let mut words = Vec::new();
        for _ in 0..count {
            words.push(client.receive()?);
        }
        if caller == "harness" {
            words.insert(0, name);
            self.contacts().harness_commands.insert(words);
            return client.send(&["real"]);
        }
        let callee = Callee { name, server: None };
        let args = Value::from(words);
        let mut stdin = String::new();
        if self.responder.wants_stdin(&callee, &args) {
            client.send(&["stdin"])?;
            stdin = client.receive()?;
        } else {
            client.send(&["reply"])?;
        }
        let output = self.responder.call(callee, args, stdin);
        let mut text = output.text.replace('\0', "");
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let exit = output.exit.to_string();
        if output.is_error {
            client.send(&["", &text, &exit])
        } else {
            client.send(&[&text, "", &exit])
        }
    }
}

/// The connection of one `client.sh`.
struct MockClient<'a>(io::Take<BufReader<&'a TcpStream>>);

impl MockClient<'_> {
    fn receive(&mut self) -> io::Result<String> {
        let mut field = Vec::new();
        self.0.read_until(0, &mut field)?;
        if field.pop() != Some(0) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(String::from_utf8_lossy(&field).into_owned())
    }

    fn send(&mut self, fields: &[&str]) -> io::Result<()> {
        let stream = self.0.get_mut().get_mut();
        stream.write_all((fields.join("\0") + "\0").as_bytes())
    }
}
