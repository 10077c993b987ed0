//! The `command` adapter: any program, with the prompt on stdin and the answer on stdout.
//!
//! Each turn starts the program again, in the same workspace.

use std::path::Path;

use serde_json::{Map, Value};

use super::{agent::install_in_folder, self_report::SelfReport};
use crate::{
    expr::{Scope, Template},
    format::{Answer, Fault, FaultClass, RunnerIdentity},
    manifest::RunnerSettings,
    runner::{
        context::SessionContext,
        support::{
            environment::RunnerEnvironment,
            faults::{launch_fault, with_usage},
            program::RunnerProgram,
            program_lookup::is_template,
        },
        target::{BoxedSession, Session, Target},
    },
    sandbox::{Launch, Workspace},
};

/// The file that `TRIALRUN_REPORT` names. It is below `HOME`, so that it is no artifact.
const REPORT_FILE: &str = ".trialrun-report.json";

/// A program that is started once for each turn.
pub struct CommandTarget {
    program: RunnerProgram,
    /// The arguments that are templates, each with its position in `argv`.
    templates: Vec<(usize, Template)>,
    skills_dir: Option<String>,
}

impl CommandTarget {
    pub fn new(
        settings: &RunnerSettings,
        root: &Path,
        environment: &RunnerEnvironment,
    ) -> Result<Self, Fault> {
        let mut program = RunnerProgram::find(settings, &settings.command, root, environment)?;
        let mut templates = Vec::new();
        for (position, argument) in program.argv.iter().enumerate() {
            if is_template(argument) {
                let template =
                    Template::new(argument).map_err(|error| argument_fault(argument, &error))?;
                templates.push((position, template));
            }
        }
        // Without these, `--model` would change what a result says and not what ran.
        if let Some(model) = &settings.model {
            program.env.insert("TRIALRUN_MODEL".into(), model.clone());
        }
        if let Some(url) = &settings.url {
            program.env.insert("TRIALRUN_URL".into(), url.clone());
        }
        if !settings.parameters.is_empty() {
            let json = Value::from_iter(settings.parameters.clone()).to_string();
            program.env.insert("TRIALRUN_PARAMETERS".into(), json);
        }
        Ok(Self {
            program,
            templates,
            skills_dir: settings.skills_dir.clone(),
        })
    }
}

impl Target for CommandTarget {
    fn open<'a>(&'a self, context: SessionContext<'a>) -> Result<BoxedSession<'a>, Fault> {
        let mut workspace = self.program.workspace(&context)?;
        if let Some(skills_dir) = &self.skills_dir {
            install_in_folder(&context, skills_dir, &mut workspace)?;
        }
        let report_path = workspace.home().join(REPORT_FILE).display().to_string();
        let mut launch = self.program.launch(&context);
        launch.env.insert("TRIALRUN_REPORT".into(), report_path);
        Ok(Box::new(CommandSession {
            target: self,
            workspace,
            launch,
        }))
    }

    fn identify(&self, identity: &mut RunnerIdentity) {
        self.program.identify(identity);
    }
}

/// One trial's workspace, which keeps the files of each turn for the next.
struct CommandSession<'a> {
    target: &'a CommandTarget,
    workspace: Workspace<'a>,
    launch: Launch,
}

impl<'a> Session<'a> for CommandSession<'a> {
    fn send(&mut self, prompt: &str, input: &Value) -> Result<Answer, Fault> {
        for (position, template) in &self.target.templates {
            self.launch.argv[*position] = render_argument(template, prompt, input)?;
        }
        let output = self.workspace.run(&self.launch, prompt.as_bytes())?;
        let report = match self.workspace.take_home(REPORT_FILE)? {
            Some(bytes) => parse_report(&bytes),
            None => Ok(Answer::default()),
        };
        let usage = report.as_ref().ok().and_then(|reported| reported.usage);
        let ended = self.target.program.answer(output);
        let ended = ended.map_err(|fault| with_usage(fault, usage))?;
        match report {
            Ok(reported) => Ok(Answer {
                stdout: ended.stdout,
                stderr: ended.stderr,
                exit: ended.exit,
                signal: ended.signal,
                ..reported
            }),
            // A crash that leaves half a report is still a crash.
            Err(_) if ended.crashed() => Ok(ended),
            Err(error) => Err(Fault::new(
                FaultClass::Parser,
                format!("the file at TRIALRUN_REPORT is malformed: {error}"),
            )),
        }
    }

    fn idle_workspace(&mut self) -> Option<&mut Workspace<'a>> {
        Some(&mut self.workspace)
    }

    fn close(self: Box<Self>) -> Option<Workspace<'a>> {
        Some(self.workspace)
    }
}

/// An answer that holds only what the report file says.
fn parse_report(bytes: &[u8]) -> Result<Answer, String> {
    let report = crate::runner::support::json::read_bytes(bytes)
        .and_then(serde_json::from_value::<Map<String, Value>>)
        .and_then(SelfReport::from_table)
        .map_err(|error| error.to_string())?;
    report.add_to(Answer::default())
}

fn render_argument(template: &Template, prompt: &str, input: &Value) -> Result<String, Fault> {
    let prompt = Value::from(prompt);
    let scope = Scope::default()
        .with("input", input)
        .with("prompt", &prompt);
    template
        .render_without_files(&scope)
        .map_err(|error| argument_fault(template.source(), &error))
}

fn argument_fault(argument: &str, error: &str) -> Fault {
    launch_fault(format!("cannot fill in the argument `{argument}`: {error}"))
}
