//! A service that runs already, at `url`.

use serde_json::Value;
use ureq::http::HeaderMap;
use url::Url;

use crate::{
    expr::Scope,
    format::{Answer, Fault, Matcher, Oracle},
    manifest,
    runner::{
        Session, Setting, Target, TrialSetup,
        client::{self, Client},
        environment::Environment,
    },
    sandbox::Workspace,
};

pub struct Remote {
    client: Client,
    url: Url,
    headers: HeaderMap,
}

impl Remote {
    pub fn new(settings: &manifest::RunnerSettings, host: &Environment) -> Result<Self, Fault> {
        let url = client::parse_url(settings.url.as_deref().unwrap_or_default())?;
        Ok(Self {
            client: Client::new(&url, host)?,
            headers: client::declared_headers(&settings.headers, host)?,
            url,
        })
    }
}

impl Target for Remote {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        Ok(Box::new(Calls {
            remote: self,
            setting,
            turns: 0,
        }))
    }

    fn interrupt(&self) {
        self.client.interrupt();
    }
}

struct Calls<'a> {
    remote: &'a Remote,
    setting: Setting<'a>,
    turns: usize,
}

impl<'a> Session<'a> for Calls<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        let Remote {
            client,
            url,
            headers,
        } = self.remote;
        let turn = self.turns;
        self.turns += 1;
        let request = super::request(url, headers, prompt, input)?;
        let response = client.fetch(request, self.setting.deadline, self.setting.limits().output);
        let response = response.map_err(|error| client::broken(url, &error))?;
        let status = response.status().as_u16();
        if !matches!(status, 401 | 403 | 407 | 408 | 429 | 500..)
            || self
                .setting
                .trial
                .is_some_and(|trial| expects(&trial, turn, status))
        {
            return Ok(super::answer(response));
        }
        let fault = client::refused(url, &response);
        // A plain 500 may be the service's own bug, which a retry could turn into a pass.
        Err(Fault {
            retry_after: fault.retry_after.filter(|_| status != 500),
            ..fault
        })
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        None
    }
}

/// Whether an oracle of this turn asks for this very status, as a test of a locked door does.
fn expects(trial: &TrialSetup, turn: usize, status: u16) -> bool {
    let Some(case) = trial
        .contract
        .cases
        .iter()
        .find(|case| case.id == trial.case)
    else {
        return false;
    };
    let is_status = |value: &Value| value.as_f64() == Some(status.into());
    let asks = |oracle: &Oracle| {
        let source: String = oracle.that.source().split_whitespace().collect();
        let is_ground_truth = || {
            case.data
                .value()
                .as_object()
                .is_some_and(|data| data.values().any(is_status))
        };
        source.contains("http")
            && match &oracle.matcher {
                Matcher::Equals(value) => is_status(value),
                Matcher::OneOf(values) => values.iter().any(is_status),
                Matcher::Contains(part) => is_status(&part["status"]),
                Matcher::True if source.contains("status==data") => is_ground_truth(),
                Matcher::True => {
                    source.contains(&format!("=={status}"))
                        || source
                            .split("statusin[")
                            .skip(1)
                            .any(|list| list.contains(&status.to_string()))
                }
                _ => false,
            }
    };
    let of_step = case
        .steps
        .get(turn)
        .into_iter()
        .flat_map(|step| &step.expect);
    let of_last = case
        .expect
        .iter()
        .chain(&trial.contract.expect)
        .filter(|_| turn + 1 >= case.steps.len());
    let (input, data) = (&case.input, &case.data);
    let applies = |oracle: &&Oracle| {
        let scope = Scope::default().with("input", input).with("data", data);
        oracle
            .when
            .as_ref()
            .is_none_or(|when| when.eval(&scope) == Ok(true.into()))
    };
    of_step.chain(of_last).filter(applies).any(asks)
}
