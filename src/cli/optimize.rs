use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use super::{Exit, Global, options::Launching, output};
use crate::{
    error::Error,
    format::Request,
    optimize::{self, Goal, Optimization, Round},
    report::{optimization, progress::Progress},
    store::Store,
};

/// Have a proposer rewrite one file, and keep the best rewrite only if the held-out cases accept it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  trialrun optimize refund --file skills/refund/SKILL.md --with writer --max-cost 5",
    mut_arg("resume", |resume| resume.hide(true).conflicts_with("proposer"))
)]
pub struct Args {
    /// The suite, by its id
    suite: String,
    /// The file to rewrite, from the root
    #[arg(long, value_name = "PATH")]
    file: String,
    /// The runner that proposes rewrites
    #[arg(long = "with", value_name = "RUNNER")]
    proposer: String,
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
    launching: Launching,
}

impl Args {
    pub fn run(&self, global: &Global) -> Exit {
        let project = global.load()?;
        let (root, file) = (
            project.root.clone(),
            self.file.trim_start_matches("./").to_owned(),
        );
        if self
            .output
            .iter()
            .chain(&self.json)
            .any(|path| is_same_file(path, &root.join(&file)))
        {
            return Err(Error::Usage(format!(
                "that would overwrite {file}; name another file for the output"
            )));
        }
        if self.output.as_deref() == Some(Path::new("-")) {
            return Err(Error::Usage(
                "--output takes a file; with `--json -` the patch is on stdout, as `patch`".into(),
            ));
        }
        output::withhold(&root, &self.json)?;
        let runners = self.runner.iter().cloned().collect();
        let mut request = Request {
            suites: vec![self.suite.clone()],
            runners,
            ..Request::default()
        };
        let options = self.launching.options(&root, &mut request)?;
        let goal = Goal {
            file,
            proposer: self.proposer.clone(),
            max_rounds: self.max_rounds.map(usize::from),
        };
        let progress = Progress::new(root.clone(), global.quiet);
        let on_round = |round: &Round| {
            if !global.quiet {
                progress.say(optimization::round(round).trim_end());
            }
        };
        let outcome = optimize::optimize(
            project,
            &request,
            &goal,
            &options,
            &|event| progress.observe(event),
            &on_round,
        );
        drop(progress);
        let saved =
            outcome.and_then(|mut result| self.save_patch(&root, &mut result).map(|()| result));
        let result = saved.map_err(|error| self.report_refusal(error))?;
        let text = if global.quiet {
            optimization::last_line(&result) + "\n"
        } else {
            optimization::summary(&result)
        };
        output::text_and_json(&text, self.json.as_deref(), &result)?;
        Ok(result.exit)
    }

    /// So that an earlier result is never taken for this one.
    fn report_refusal(&self, error: Error) -> Error {
        let (exit, reason) = (error.exit(), error.to_string());
        let result = Optimization {
            schema: crate::format::FORMAT,
            exit,
            reason,
            ..Optimization::default()
        };
        let path = self
            .json
            .as_ref()
            .filter(|_| !matches!(error, Error::Usage(_)));
        path.and_then(|path| output::write_json(path, &result).err())
            .unwrap_or(error)
    }

    /// The store always gets a copy, so that a mistyped --output loses nothing that was paid for.
    fn save_patch(&self, root: &Path, result: &mut Optimization) -> Result<(), Error> {
        let Some(patch) = &result.patch else {
            return Ok(());
        };
        let write = |path: &Path| output::write_to(path, |sink| sink.write_all(patch.as_bytes()));
        let kept = root
            .join(".trialrun/patches")
            .join(format!("{}.patch", Store::new_id()));
        write(&kept)?;
        let elsewhere =
            |error| Error::Environment(format!("{error}; the patch is kept as {}", kept.display()));
        self.output
            .iter()
            .try_for_each(|path| write(path).map_err(elsewhere))?;
        let here = std::env::current_dir().unwrap_or_default();
        let path = self
            .output
            .as_deref()
            .unwrap_or_else(|| kept.strip_prefix(&here).unwrap_or(&kept));
        result.output = Some(path.display().to_string());
        Ok(())
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize()
        .is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
