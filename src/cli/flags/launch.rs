//! The flags that say how targets are launched, and how much may be spent.

use std::{num::NonZero, path::Path};

use crate::{
    cli::{output, resume, signals},
    error::Error,
    format::{Confinement, Request},
    run::{Options, Resume},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Launching")]
pub struct LaunchFlags {
    /// Trials at once [default: the cores for local targets, 8 per live runner]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// How targets are confined [default: the manifest's]
    #[arg(long)]
    confinement: Option<Confinement>,
    /// Start the target at most this many times
    #[arg(long, value_name = "N")]
    max_launches: Option<u64>,
    /// Start nothing more once this many US dollars are spent
    #[arg(long, value_name = "DOLLARS", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// Go on with a run, launching only what is unmeasured [default: the newest like this one]
    #[arg(long, value_name = "RUN")]
    resume: Option<Option<String>>,
    /// Take earlier trials whose whole identity is unchanged
    #[arg(long)]
    reuse: bool,
}

impl LaunchFlags {
    /// Gives the options of a run, and completes `request` with the confinement.
    ///
    /// With `--resume` and no selection of its own, `request` becomes that of the resumed run.
    pub fn options(&self, root: &Path, request: &mut Request) -> Result<Options, Error> {
        let options = self.options_for_many_runs(request);
        Ok(Options {
            resume: self.run_to_resume(root, request)?,
            reuse: self.reuse,
            ..options
        })
    }

    /// For a command that makes many runs. It has no one run to go on with, so `--resume` takes the trials of all.
    pub fn options_for_many_runs(&self, request: &mut Request) -> Options {
        request.confinement = self.confinement;
        Options {
            jobs: self.jobs.map(usize::from),
            max_launches: self.max_launches,
            max_cost: self.max_cost,
            reuse: self.reuse || self.resumes(),
            interrupt: signals::interrupt(),
            ..Options::default()
        }
    }

    pub fn resumes(&self) -> bool {
        self.resume.is_some()
    }

    fn run_to_resume(&self, root: &Path, request: &mut Request) -> Result<Option<Resume>, Error> {
        let Some(name) = &self.resume else {
            return Ok(None);
        };
        let Some(folder) = resume::choose_run(root, name.as_deref(), request)? else {
            output::note("there is no such run to resume, so a new one starts");
            return Ok(None);
        };
        resume::inherit_selection(request, &folder)?;
        Ok(Some(Resume(folder.path().into())))
    }
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
        _ => Err("write an amount, such as 2.50"),
    }
}
