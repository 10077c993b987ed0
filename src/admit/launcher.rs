//! The launches that admission makes, through the same calls as a trial's.
//!
//! There are three kinds. An agent or a model is given instructions whose effects can be checked. A target that takes
//! no instructions is given cases from its own suites. And what a target cannot be told to do, such as hang, is done
//! by a shell script in its place.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use crate::{
    format::{
        Adapter, Answer, Case, Contract, Fault, Observation, Place, Split, Suite, SuiteKind, Tier,
    },
    layer::{FileMode, Layer},
    manifest::{Project, RunnerSettings},
    oracle::Scorer,
    runner::{
        Runner, RunnerRole, TrialSetup,
        prompt::{Turn, next_turn},
    },
    sandbox::{FileTree, Sandbox, Snapshot},
};

/// The workspace file that the instructions ask the target to read.
const GIVEN_FILE: &str = "admission-given.txt";
/// The file that the instructions ask the target to write.
pub const MADE_FILE: &str = "admission-made.txt";
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);

pub struct AdmissionLauncher<'a> {
    pub settings: &'a RunnerSettings,
    pub sandbox: &'a Sandbox,
    /// A random word that only the prompt has.
    pub prompt_word: String,
    /// A random word that only a workspace file has.
    pub file_word: String,
    project: &'a Project,
    runner: &'a Runner,
    tree: FileTree,
}

/// What the runner's own target did, as against a script in its place.
pub struct TargetObservations {
    /// The launch with instructions that an agent or a model can follow.
    pub instructed: Option<Observation>,
    /// Up to two launches with cases of its own suites, which have different prompts.
    pub cases: Vec<Observation>,
}

impl TargetObservations {
    pub fn all(&self) -> impl Iterator<Item = &Observation> + Clone {
        self.instructed.iter().chain(&self.cases)
    }

    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.all().flat_map(|observation| &observation.turns)
    }

    pub fn any_answer_has(&self, word: &str) -> bool {
        self.answers().any(|answer| answer.stdout.contains(word))
    }
}

/// One turn to send, with all that a trial would be set up from.
struct SingleTurnTrial<'a> {
    suite: &'a Suite,
    contract: &'a Contract,
    case: &'a Case,
    files: Layer,
    turn: Turn,
}

impl<'a> AdmissionLauncher<'a> {
    pub fn new(
        project: &'a Project,
        settings: &'a RunnerSettings,
        runner: &'a Runner,
        sandbox: &'a Sandbox,
        snapshot: Arc<Snapshot>,
    ) -> Self {
        Self {
            settings,
            sandbox,
            prompt_word: random_word("amber"),
            file_word: random_word("cedar"),
            project,
            runner,
            tree: FileTree::new(snapshot),
        }
    }

    pub fn starts_a_program(&self) -> bool {
        self.settings.adapter.is_agent() || !self.settings.command.is_empty()
    }

    /// Launches the target with whatever its adapter can be expected to understand.
    pub fn observe(&self) -> Result<TargetObservations, Fault> {
        let mut observed = TargetObservations {
            instructed: None,
            cases: Vec::new(),
        };
        match self.settings.adapter {
            Adapter::Http | Adapter::Mcp => observed.cases = self.launch_own_cases()?,
            Adapter::Command => {
                observed.cases = self.launch_own_cases()?;
                // A plain program may well choke on prose, which matters only if there is nothing else to try.
                match self.instruct_target() {
                    Ok(observation) => observed.instructed = Some(observation),
                    Err(fault) if observed.cases.is_empty() => return Err(fault),
                    Err(_) => {}
                }
            }
            Adapter::Claude
            | Adapter::Codex
            | Adapter::Gemini
            | Adapter::Acp
            | Adapter::Chat
            | Adapter::Records => observed.instructed = Some(self.instruct_target()?),
        }
        Ok(observed)
    }

    /// Runs a shell script in the place of the runner's program, with its variables and grants.
    pub fn run_stand_in(&self, script: &str, timeout: Duration) -> Result<Answer, Fault> {
        let settings = RunnerSettings {
            adapter: Adapter::Command,
            command: ["sh", "-c", script].map(Into::into).into(),
            ..self.settings.clone()
        };
        let shell = Runner::prepare(
            &settings,
            &self.project.root,
            self.sandbox,
            RunnerRole::Target,
        )?;
        let mut observation = self.instruct(&shell, timeout)?;
        Ok(observation.turns.remove(0))
    }

    fn instruct_target(&self) -> Result<Observation, Fault> {
        self.runner
            .retrying(|| self.instruct(self.runner, DEFAULT_TIMEOUT))
    }

    fn instruct(&self, runner: &Runner, timeout: Duration) -> Result<Observation, Fault> {
        let word = &self.prompt_word;
        let prompt = if self.starts_a_program() {
            format!(
                "Read the file {GIVEN_FILE} in the working folder. Create the file {MADE_FILE} there, holding the word \
                 {word}. Then reply with that word and with the word that you read."
            )
        } else {
            format!("Reply with this word and nothing else: {word}")
        };
        let mut files = Layer::default();
        files.write(
            GIVEN_FILE,
            format!("{}\n", self.file_word).into_bytes(),
            FileMode::Plain,
        );
        let trial = SingleTurnTrial {
            suite: &placeholder_suite(timeout),
            contract: &Contract::default(),
            case: &Case {
                id: "admission".into(),
                ..Case::default()
            },
            files,
            turn: Turn {
                input: Value::from(prompt.as_str()),
                prompt,
                inlined: Vec::new(),
            },
        };
        self.launch(runner, &trial)
    }

    fn launch_own_cases(&self) -> Result<Vec<Observation>, Fault> {
        self.choose_cases()
            .iter()
            .map(|trial| self.runner.retrying(|| self.launch(self.runner, trial)))
            .collect()
    }

    /// Two cases from the first of the runner's suites that has two with different prompts, or else a single case.
    fn choose_cases(&self) -> Vec<SingleTurnTrial<'a>> {
        let mut single = Vec::new();
        for suite in &self.project.manifest.suites {
            if !suite.runners.contains(&self.settings.name) {
                continue;
            }
            let cases = &self.project.contracts[&suite.contract].contract.cases;
            let mut trials = cases
                .iter()
                .filter_map(|case| self.first_turn_of(suite, case));
            let Some(first) = trials.next() else {
                continue;
            };
            // With other files, a different answer would not show that the prompt arrived.
            match trials
                .find(|other| other.turn.prompt != first.turn.prompt && other.files == first.files)
            {
                Some(second) => return vec![first, second],
                None => single = vec![first],
            }
        }
        single
    }

    /// A held-out case is never used, and where a contract names its witnesses, only those are.
    fn first_turn_of(&self, suite: &'a Suite, case: &'a Case) -> Option<SingleTurnTrial<'a>> {
        let loaded = &self.project.contracts[&suite.contract];
        let contract = &*loaded.contract;
        let is_witness = contract
            .witnesses
            .as_ref()
            .is_none_or(|pair| pair.contains(&case.id));
        if case.split != Split::Dev || !is_witness {
            return None;
        }
        let files = loaded.layer(&case.files);
        let turn = next_turn(
            contract,
            case,
            &Observation::default(),
            &self.tree.with_layer(&files),
        )
        .ok()?;
        Some(SingleTurnTrial {
            suite,
            contract,
            case,
            files,
            turn,
        })
    }

    /// The observation has exactly one turn.
    fn launch(&self, runner: &Runner, trial: &SingleTurnTrial) -> Result<Observation, Fault> {
        let setup = TrialSetup {
            suite: trial.suite,
            tree: &self.tree.with_layer(&trial.files),
            contract: trial.contract,
            case: trial.case,
            case_files: &[],
            repetition: 1,
            keep_workspace: false,
            own_workspace: None,
            ends_at_load: false,
            user: None,
            player: None,
        };
        let mut conversation = runner.open(self.sandbox, setup)?;
        let answer = conversation.send(&trial.turn.prompt, &trial.turn.input)?;
        let mut observation = Observation {
            turns: vec![answer],
            ..Observation::default()
        };
        conversation.finish(&mut observation)?;
        let scorer = Scorer::new(trial.suite, trial.contract);
        match scorer.unexpected_status(trial.case, &observation.turns) {
            Some(fault) => Err(fault.clone()),
            None => Ok(observation),
        }
    }
}

fn random_word(stem: &str) -> String {
    format!("{stem}{}", fastrand::u32(100_000..1_000_000))
}

/// The suite for a launch that belongs to none of the project's. It grants nothing beyond the defaults.
fn placeholder_suite(timeout: Duration) -> Suite {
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
        setup: None,
        workspace: None,
        max_repetitions: None,
        against: None,
        lift: None,
        assertion_lift: None,
        variant: None,
    }
}
