//! Flags that several commands share.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{
    error::Error,
    format::{Confinement, Purpose, Request, Shard, SplitChoice, Stage, Tier, result::RunResult},
    history::StoredRun,
    manifest::{self, Project},
    run::{Interrupt, Options, Resume},
    store::{RunFolder, Store},
};

#[derive(clap::Args)]
pub struct Global {
    /// The manifest [default: the nearest evals.toml or manifests/evals.toml]
    #[arg(long, global = true, value_name = "PATH", display_order = 900)]
    pub manifest: Option<PathBuf>,
    /// Show no progress, and only the last line of a summary
    #[arg(long, short, global = true, display_order = 901)]
    pub quiet: bool,
}

impl Global {
    pub fn manifest_path(&self) -> Result<PathBuf, Error> {
        let nearest = || manifest::find(&std::env::current_dir().ok()?);
        self.manifest.clone().or_else(nearest).ok_or_else(|| {
            Error::Usage(
                "there is no evals.toml here or above: write one with `trialrun init`, or name it with --manifest"
                    .into(),
            )
        })
    }

    pub fn load(&self) -> Result<Project, Error> {
        crate::load(self.manifest_path()?)
    }

    /// StoredRun runs must open even when today's manifest has defects.
    pub fn root(&self) -> Result<PathBuf, Error> {
        Ok(self.load()?.root)
    }

    /// As `stored`, but the default passes over what `mutate` and `optimize` ran on the side.
    pub fn measurement(&self, run: Option<&str>) -> Result<StoredRun, Error> {
        let on_the_side = |stored: &StoredRun| {
            matches!(
                stored.plan.request.purpose,
                Purpose::Mutation | Purpose::Candidate
            )
        };
        let runs = if run.is_none() {
            Store::at(&self.root()?).runs()
        } else {
            Vec::new()
        };
        let newest = runs
            .into_iter()
            .map(StoredRun::open)
            .find(|opened| !opened.as_ref().is_ok_and(on_the_side));
        newest.unwrap_or_else(|| self.stored(run))
    }

    /// A run by its folder, its id or the start of its id; by default the newest.
    pub fn stored(&self, run: Option<&str>) -> Result<StoredRun, Error> {
        match run
            .map(|path| RunFolder::at(path.into()))
            .filter(RunFolder::is_run)
        {
            Some(folder) => StoredRun::open(folder),
            None => StoredRun::open(find_run(&self.root()?, run)?),
        }
    }
}

pub fn find_run(root: &Path, run: Option<&str>) -> Result<RunFolder, Error> {
    let mut runs = Store::at(root).runs().into_iter();
    let Some(name) = run else {
        return runs.next().ok_or_else(|| {
            Error::Usage("there is no run yet: start one with `trialrun run`".into())
        });
    };
    let mut named = runs.filter(|folder| folder.id().starts_with(name));
    match (RunFolder::at(name.into()), named.next(), named.next()) {
        (folder, ..) if folder.is_run() => Ok(folder),
        (_, Some(folder), None) => Ok(folder),
        (_, None, _) => Err(Error::Usage(format!("there is no run `{name}`"))),
        _ => Err(Error::Usage(format!("several runs begin with `{name}`"))),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Suite ids or globs [default: the full sweep]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Only these cases, by id or glob, and the probes that need no other
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Only cases with this tag
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Only these probes, and the cases that could witness them
    #[arg(long = "probe", value_name = "ID")]
    probes: Vec<String>,
    /// Only this one of each suite's runners
    #[arg(long = "runner", value_name = "NAME")]
    runners: Vec<String>,
    /// Use this model in place of the runner's
    #[arg(long)]
    model: Option<String>,
    /// Which cases and probes [default: dev; all with --tier full]
    #[arg(long)]
    split: Option<SplitChoice>,
    /// Launch only what this tier pays for
    #[arg(long)]
    tier: Option<Tier>,
    /// Stop after this stage
    #[arg(long, value_name = "STAGE")]
    until: Option<Stage>,
    /// One part of the work, as I/N, or `auto` under Slurm and Kubernetes
    #[arg(long, value_name = "I/N", value_parser = super::shard::parse)]
    shard: Option<Shard>,
}

impl Selection {
    pub fn request(&self) -> Request {
        Request {
            suites: self.suites.clone(),
            cases: self.cases.clone(),
            tags: self.tags.clone(),
            probes: self.probes.clone(),
            runners: self.runners.clone(),
            model: self.model.clone(),
            split: self.split,
            tier: self.tier,
            until: self.until.filter(|stage| *stage != Stage::Aggregate),
            shard: self.shard,
            ..Request::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Launching")]
pub struct Launching {
    /// Trials at once [default: the cores for local targets, 8 per live runner]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// How targets are confined [default: the manifest's]
    #[arg(long)]
    pub confinement: Option<Confinement>,
    /// Start the target at most this many times
    #[arg(long, value_name = "N")]
    max_launches: Option<u64>,
    /// Start nothing more once this many US dollars are spent
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Go on with a run, launching only what is unmeasured [default: the newest like this one]
    #[arg(long, value_name = "RUN")]
    resume: Option<Option<String>>,
    /// Take earlier trials whose whole identity is unchanged
    #[arg(long)]
    reuse: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount, such as 2.50")
}

impl Launching {
    /// With `--resume` and no selection of its own, `request` becomes that of the resumed run.
    pub fn options(&self, root: &Path, request: &mut Request) -> Result<Options, Error> {
        request.confinement = self.confinement;
        let resume = match &self.resume {
            None => None,
            Some(run) => resumable(root, run.as_deref(), request)?,
        };
        Ok(Options {
            jobs: self.jobs.map(usize::from),
            max_launches: self.max_launches,
            max_cost: self.max_cost,
            resume,
            reuse: self.reuse,
            interrupt: on_signal(),
            ..Options::default()
        })
    }
}

fn resumable(
    root: &Path,
    run: Option<&str>,
    request: &mut Request,
) -> Result<Option<Resume>, Error> {
    let selection = |request: &Request| Request {
        confinement: None,
        strict: false,
        min_score: None,
        ..request.clone()
    };
    let unstated = selection(request) == Request::default();
    let fits = |folder: &RunFolder| {
        let sealed = folder.plan().map(|(plan, _)| plan.request);
        // A damaged run is taken too, so that its damage is reported and not paid for again.
        sealed.map_or(true, |sealed| {
            if unstated {
                sealed.purpose.is_plain()
            } else {
                selection(&sealed) == selection(request)
            }
        })
    };
    let found = match run {
        Some(name) => Some(find_run(root, Some(name))?),
        None => {
            // A finished look at a few cases does not stand in for the sweep that was cut short before it.
            let is_aside = |folder: &RunFolder| {
                folder.result().is_ok_and(|result: RunResult| {
                    unstated
                        && result.partial
                        && result.shard.is_none()
                        && ![2, 130].contains(&result.exit)
                })
            };
            let runs = || Store::at(root).runs().into_iter().filter(fits);
            runs()
                .find(|folder| !is_aside(folder))
                .or_else(|| runs().next())
        }
    };
    let Some(folder) = found else {
        super::output::say("note: there is no such run to resume, so a new one starts\n");
        return Ok(None);
    };
    if unstated {
        let sealed = folder.plan()?.0.request;
        *request = Request {
            confinement: request.confinement.or(sealed.confinement),
            strict: request.strict || sealed.strict,
            ..sealed
        };
    }
    Ok(Some(Resume(folder.path().into())))
}

/// The first signal stops a run that is launching in good order. Any other ends the process at once.
pub fn on_signal() -> Interrupt {
    static INTERRUPT: OnceLock<Interrupt> = OnceLock::new();
    let listen = || {
        let interrupt = Interrupt::default();
        if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
            let interrupt = interrupt.clone();
            std::thread::spawn(move || {
                let mut signals = signals.forever();
                signals.next();
                if interrupt.now() {
                    signals.next();
                }
                std::process::exit(130);
            });
        }
        interrupt
    };
    INTERRUPT.get_or_init(listen).clone()
}
