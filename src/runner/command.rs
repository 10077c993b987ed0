//! Any program: the prompt on stdin, the answer on stdout.

use serde_json::{Map, Value};

use super::{
    Session, Setting, Target, launch_fault,
    program::{Program, is_template},
    report::Report,
};
use crate::{
    expr::{Scope, Template},
    format::{Answer, Fault, FaultClass, RunnerIdentity},
    manifest,
    sandbox::{Launch, Workspace},
};

/// Below `HOME`, so that it is no artifact.
const REPORT: &str = ".trialrun-report.json";

pub struct Command {
    program: Program,
    /// By position in `argv`.
    templates: Vec<(usize, Template)>,
}

impl Command {
    pub fn new(settings: &manifest::RunnerSettings, mut program: Program) -> Result<Self, Fault> {
        let mut templates = Vec::new();
        for (position, argument) in program
            .argv
            .iter()
            .enumerate()
            .filter(|(_, argument)| is_template(argument))
        {
            templates.push((
                position,
                Template::new(argument).map_err(|error| bad_argument(argument, &error))?,
            ));
        }
        // Without these, `--model` would change what a result says and not what ran.
        let parameters = Some(&settings.parameters).filter(|parameters| !parameters.is_empty());
        let choices = [
            ("TRIALRUN_MODEL", settings.model.clone()),
            ("TRIALRUN_URL", settings.url.clone()),
            (
                "TRIALRUN_PARAMETERS",
                parameters.map(|table| Value::from_iter(table.clone()).to_string()),
            ),
        ];
        program.env.extend(
            choices
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?))),
        );
        Ok(Self { program, templates })
    }
}

impl Target for Command {
    fn open<'a>(&'a self, setting: Setting<'a>) -> Result<Box<dyn Session<'a> + 'a>, Fault> {
        let workspace = self
            .program
            .workspace(&setting, &self.program.policy(&setting))?;
        let mut launch = self.program.launch(&setting);
        launch.env.insert(
            "TRIALRUN_REPORT".into(),
            workspace.home().join(REPORT).display().to_string(),
        );
        Ok(Box::new(Turns {
            command: self,
            workspace,
            launch,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

struct Turns<'a> {
    command: &'a Command,
    workspace: Workspace<'a>,
    launch: Launch,
}

impl<'a> Session<'a> for Turns<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        for (position, template) in &self.command.templates {
            self.launch.argv[*position] = render(template, prompt, input)?;
        }
        let finished = self.workspace.run(&self.launch, prompt.as_bytes())?;
        let reported = self
            .workspace
            .take_home(REPORT)?
            .map(|bytes| read_report(&bytes));
        let (told, flaw) = match reported {
            None => (Answer::default(), None),
            Some(Ok(told)) => (told, None),
            Some(Err(flaw)) => (Answer::default(), Some(flaw)),
        };
        let charged = |fault| Fault {
            usage: told.usage.map(Box::new),
            ..fault
        };
        let ended = self.command.program.answer(finished).map_err(charged)?;
        // A crash that leaves half a report is still a crash.
        if let Some(flaw) = flaw.filter(|_| !ended.crashed()) {
            return Err(Fault::new(
                FaultClass::Parser,
                format!("the file at TRIALRUN_REPORT is malformed: {flaw}"),
            ));
        }
        Ok(Answer {
            stdout: ended.stdout,
            stderr: ended.stderr,
            exit: ended.exit,
            signal: ended.signal,
            ..told
        })
    }

    fn at_rest(&mut self) -> Option<&mut Workspace<'a>> {
        Some(&mut self.workspace)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

fn read_report(bytes: &[u8]) -> Result<Answer, String> {
    let report = serde_json::from_slice::<Map<_, _>>(bytes)
        .and_then(|table| serde_json::from_value(table.into()));
    report
        .map_err(|error| error.to_string())
        .and_then(|report: Report| report.add_to(Answer::default()))
}

fn render(template: &Template, prompt: &str, input: &Value) -> Result<String, Fault> {
    let prompt = Value::from(prompt);
    let scope = Scope::default()
        .with("input", input)
        .with("prompt", &prompt);
    template
        .render_without_files(&scope)
        .map_err(|error| bad_argument(template.source(), &error))
}

fn bad_argument(argument: &str, error: &str) -> Fault {
    launch_fault(format!("cannot fill in the argument `{argument}`: {error}"))
}
