//! `trialrun optimize`: searches for a better version of one file, and saves it as a patch.

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
};

use crate::{
    cli::{
        flags::{GlobalFlags, LaunchFlags},
        output,
    },
    error::Error,
    exit::Exit,
    format::{FORMAT, Request},
    manifest::Project,
    optimize::{self, Goal, Optimization},
    report::{optimization, progress::Progress},
    run::Options,
    store::Store,
};

/// Have a proposer rewrite one file, and keep the best rewrite only if the held-out cases accept it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trialrun optimize refund --file skills/refund/SKILL.md --with writer --max-cost 5",
    mut_arg("resume", |resume| resume.num_args(0).value_name(None).help("Go on with an earlier search, paying only for new proposals and trials"))
)]
pub struct OptimizeArgs {
    /// The suite, by its id
    suite: String,
    /// The file to rewrite, from the root
    #[arg(long, value_name = "PATH")]
    file: String,
    /// The runner that proposes rewrites
    #[arg(long = "with", value_name = "RUNNER")]
    proposer: String,
    /// Rewrite only the `description` in the file's front matter
    #[arg(long)]
    description_only: bool,
    /// Ask for at most this many rewrites
    #[arg(long, value_name = "N")]
    max_rounds: Option<NonZero<usize>>,
    /// Where an accepted patch goes [default: in .trialrun/patches]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Write the result as JSON; `-` is stdout
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Which of the suite's runners is the target
    #[arg(long, value_name = "NAME")]
    runner: Option<String>,
    #[command(flatten)]
    launching: LaunchFlags,
}

impl OptimizeArgs {
    pub fn run(&self, global: &GlobalFlags) -> Result<Exit, Error> {
        let project = global.load_project()?;
        self.check_output_paths(&project.root)?;
        output::withhold(&project.root, &self.json)?;
        let mut request = Request {
            suites: vec![self.suite.clone()],
            runners: self.runner.iter().cloned().collect(),
            ..Request::default()
        };
        let options = self.launching.options_for_many_runs(&mut request);

        let result = match self.optimize(global, project, &request, &options) {
            Ok(result) => result,
            Err(error) => {
                self.write_error_as_json(&error)?;
                return Err(error);
            }
        };
        let text = if global.quiet {
            optimization::last_line(&result) + "\n"
        } else {
            optimization::summary(&result)
        };
        output::text_and_json(&text, self.json.as_deref(), &result)?;
        Ok(result.decision.exit_status())
    }

    /// The file to rewrite, spelled as the project spells its paths.
    fn target_file(&self) -> &str {
        self.file.trim_start_matches("./")
    }

    fn check_output_paths(&self, root: &Path) -> Result<(), Error> {
        let file = self.target_file();
        for path in self.output.iter().chain(&self.json) {
            if is_same_file(path, &root.join(file)) {
                return Err(Error::Usage(format!(
                    "that would overwrite {file}; name another file for the output"
                )));
            }
        }
        if self.output.as_deref().is_some_and(output::is_stdout) {
            return Err(Error::Usage(
                "--output takes a file; with `--json -` the patch is on stdout, as `patch`".into(),
            ));
        }
        Ok(())
    }

    /// Runs the search while showing its rounds, and saves the patch if one is accepted.
    fn optimize(
        &self,
        global: &GlobalFlags,
        project: Project,
        request: &Request,
        options: &Options,
    ) -> Result<Optimization, Error> {
        let root = project.root.clone();
        let goal = Goal {
            file: self.target_file().to_owned(),
            proposer: self.proposer.clone(),
            max_rounds: self.max_rounds.map(usize::from),
            description_only: self.description_only,
            resume: self.launching.resumes(),
        };
        let progress = Progress::new(root.clone(), global.verbosity());
        let mut result = optimize::optimize(
            project,
            request,
            &goal,
            options,
            &|event| progress.observe(event),
            &|round| {
                if !global.quiet {
                    progress.say(optimization::round(round).trim_end());
                }
            },
        )?;
        drop(progress);

        if let Some(patch) = &result.patch {
            let path = self.save_patch(&root, patch)?;
            result.output = Some(path.display().to_string());
        }
        Ok(result)
    }

    /// Writes the patch, and returns the path to show for it.
    ///
    /// The store always gets a copy, so that a mistyped `--output` loses nothing that was paid for.
    fn save_patch(&self, root: &Path, patch: &str) -> Result<PathBuf, Error> {
        let name = format!("{}.patch", Store::new_id());
        let copy = root.join(Store::NAME).join("patches").join(name);
        output::write_text(&copy, patch)?;

        let Some(path) = &self.output else {
            let here = env::current_dir().unwrap_or_default();
            return Ok(copy.strip_prefix(&here).unwrap_or(&copy).to_owned());
        };
        output::write_text(path, patch).map_err(|error| {
            Error::Environment(format!("{error}; the patch is kept as {}", copy.display()))
        })?;
        Ok(path.clone())
    }

    /// Replaces the `--json` file, so that an earlier result is never taken for this one. Wrong usage leaves it alone.
    fn write_error_as_json(&self, error: &Error) -> Result<(), Error> {
        let Some(path) = &self.json else {
            return Ok(());
        };
        if matches!(error, Error::Usage(_)) {
            return Ok(());
        }
        let result = Optimization {
            schema: FORMAT,
            exit: error.exit_status().code(),
            reason: error.to_string(),
            ..Optimization::default()
        };
        output::write_json(path, &result)
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.canonicalize(), other.canonicalize()) {
        (Ok(one), Ok(other)) => one == other,
        _ => false,
    }
}
