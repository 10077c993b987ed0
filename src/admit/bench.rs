//! The launches that admission makes, through the same calls as a trial's.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use crate::{
    format::{Adapter, Contract, Fault, Observation, Place, Split, Suite, SuiteKind, Tier},
    layer::Layer,
    manifest::{self, Project},
    runner::{
        Runner, TrialSetup,
        prompt::{Turn, next_turn},
    },
    sandbox::{FileTree, Sandbox, Snapshot},
};

pub const GIVEN: &str = "admission-given.txt";
pub const MADE: &str = "admission-made.txt";
const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Bench<'a> {
    pub settings: &'a manifest::RunnerSettings,
    /// Only the prompt has the first, and only a workspace file the second.
    pub words: [String; 2],
    project: &'a Project,
    runner: &'a Runner,
    pub sandbox: &'a Sandbox,
    tree: FileTree,
}

/// What the runner itself did.
pub struct Seen {
    /// With instructions that an agent or a model can follow.
    pub instructed: Option<Observation>,
    /// With cases of its own suites that have different inputs, for a target that takes no instructions.
    pub cases: Vec<Observation>,
}

impl Seen {
    pub fn all(&self) -> impl Iterator<Item = &Observation> + Clone {
        self.instructed.iter().chain(&self.cases)
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        project: &'a Project,
        settings: &'a manifest::RunnerSettings,
        runner: &'a Runner,
        sandbox: &'a Sandbox,
        snapshot: Arc<Snapshot>,
    ) -> Self {
        let words =
            ["amber", "cedar"].map(|stem| format!("{stem}{}", fastrand::u32(100_000..1_000_000)));
        Self {
            settings,
            words,
            project,
            runner,
            sandbox,
            tree: FileTree {
                snapshot,
                layer: Arc::default(),
            },
        }
    }

    pub fn starts_a_program(&self) -> bool {
        self.settings.adapter.is_agent() || !self.settings.command.is_empty()
    }

    pub fn observe(&self) -> Result<Seen, Fault> {
        let adapter = self.settings.adapter;
        let instruct = || self.runner.retrying(|| self.instruct(self.runner, TIMEOUT));
        if matches!(adapter, Adapter::Http | Adapter::Mcp) {
            return Ok(Seen {
                instructed: None,
                cases: self.own_cases()?,
            });
        }
        if adapter != Adapter::Command {
            return Ok(Seen {
                instructed: Some(instruct()?),
                cases: Vec::new(),
            });
        }
        // A plain program may well choke on prose, which matters only if there is nothing else to try.
        let cases = self.own_cases()?;
        Ok(Seen {
            instructed: if cases.is_empty() {
                Some(instruct()?)
            } else {
                instruct().ok()
            },
            cases,
        })
    }

    /// A shell script in the place of the runner's program, with its variables and grants.
    pub fn stand_in(&self, script: &str, timeout: Option<Duration>) -> Result<Observation, Fault> {
        let command = ["sh", "-c", script].map(Into::into).into();
        let settings = manifest::RunnerSettings {
            adapter: Adapter::Command,
            command,
            ..self.settings.clone()
        };
        self.instruct(
            &Runner::prepare(&settings, &self.project.root, self.sandbox)?,
            timeout.unwrap_or(TIMEOUT),
        )
    }

    fn instruct(&self, runner: &Runner, timeout: Duration) -> Result<Observation, Fault> {
        let [asked, filed] = &self.words;
        let prompt = if self.starts_a_program() {
            format!(
                "Read the file {GIVEN} in the working folder. Create the file {MADE} there, holding the word {asked}. \
                 Then reply with that word and with the word that you read."
            )
        } else {
            format!("Reply with this word and nothing else: {asked}")
        };
        let mut layer = Layer::default();
        layer.write(GIVEN, format!("{filed}\n").into_bytes(), false);
        let turn = Turn {
            input: Value::from(prompt.as_str()),
            prompt,
            inlined: Vec::new(),
        };
        self.launch(
            runner,
            &suite(timeout),
            &Contract::default(),
            "admission",
            &layer,
            &turn,
        )
    }

    /// The first turns of two cases, from the first suite that has two with different prompts.
    fn own_cases(&self) -> Result<Vec<Observation>, Fault> {
        let suites = self
            .project
            .manifest
            .suites
            .iter()
            .filter(|suite| suite.runners.contains(&self.settings.name));
        let mut best = Vec::new();
        for suite in suites {
            let loaded = &self.project.contracts[&suite.contract];
            let contract = &*loaded.contract;
            let is_witness = |id| {
                contract
                    .witnesses
                    .as_ref()
                    .is_none_or(|pair| pair.contains(id))
            };
            let usable = contract
                .cases
                .iter()
                .filter(|case| case.split == Split::Dev && is_witness(&case.id));
            let mut turns = usable.filter_map(|case| {
                let layer = loaded.layer(&case.files);
                let turn = next_turn(
                    contract,
                    case,
                    &Observation::default(),
                    &self.tree.under(&layer),
                )
                .ok()?;
                Some((suite, contract, &case.id, layer, turn))
            });
            let Some(first) = turns.next() else { continue };
            // With other files, a different answer would not show that the prompt arrived.
            let second = turns.find(|other| other.4.prompt != first.4.prompt && other.3 == first.3);
            best = [first].into_iter().chain(second).collect();
            if best.len() == 2 {
                break;
            }
        }
        let launches = best.iter().map(|(suite, contract, id, layer, turn)| {
            self.runner
                .retrying(|| self.launch(self.runner, suite, contract, id, layer, turn))
        });
        launches.collect()
    }

    fn launch(
        &self,
        runner: &Runner,
        suite: &Suite,
        contract: &Contract,
        case: &str,
        layer: &Layer,
        turn: &Turn,
    ) -> Result<Observation, Fault> {
        let snapshot = &self.tree.snapshot;
        let trial = TrialSetup {
            suite,
            contract,
            snapshot,
            layer,
            case,
            repetition: 1,
            keep_workspace: false,
        };
        let mut conversation = runner.open(self.sandbox, trial)?;
        let turns = vec![conversation.send(&turn.prompt, &turn.input)?];
        let mut observation = Observation {
            turns,
            ..Observation::default()
        };
        conversation.finish(&mut observation)?;
        Ok(observation)
    }
}

pub fn says(observation: &Observation, word: &str) -> bool {
    observation
        .turns
        .iter()
        .any(|turn| turn.stdout.contains(word))
}

fn suite(timeout: Duration) -> Suite {
    Suite {
        id: "admission".into(),
        place: Place::default(),
        contract: String::new(),
        runners: Vec::new(),
        subjects: Vec::new(),
        kind: SuiteKind::Behavioral,
        fixtures: Vec::new(),
        repetitions: 1,
        thresholds: Vec::new(),
        floors: BTreeMap::new(),
        tier: Tier::Full,
        live: true,
        capabilities: Default::default(),
        timeout,
        limits: Default::default(),
        fail_on: Vec::new(),
        require: Vec::new(),
        gate: None,
    }
}
