//! Whether an obstacle that the sandbox found explains how a program ended.
//!
//! A program meets refusals all the time and gets over them. So one counts only if the program's last words complain
//! of it.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use signal_hook::consts::{SIGABRT, SIGKILL, SIGSEGV, SIGTRAP, SIGXCPU, SIGXFSZ};

use super::{obstacle_advice::describe, quote::quote_text};
use crate::{
    format::{Basis, Fault, FaultClass, HostResource, KernelFeature, Obstacle, signal_behind_exit},
    import_errors::missing_modules,
};

static FILE_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"no ?such ?file|not ?found|not exist|can(no|')t|could ?n.?t|unable to|failed to|missing|denied|not permitted|read-only|\bE(NOENT|ACCES|ROFS)\b|No rule to make",
    )
});
static CANNOT_LOAD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"can(no|')t open|could not open|no such file|no module named|cannot find module")
});
/// Rust's, Java's and SQLite's errors do not say which file they are about.
static NAMELESS_FILE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"Os \{ code: (2|13|30),|^(error: )?[a-z -]+ \(os error (2|13|30)\)$|unable to open database file|IOException: Permission denied$",
    )
});
static VARIABLE_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"KeyError|not (set|found|present)|\bunset\b|unbound|missing|required|must be set|please set|(not |un)defined",
    )
});
static READS_ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"getenv|environ[.\[(]|\benv[.\[]|<frozen os>|raise KeyError\(key\) from None")
});
static LACKS_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"NoneType|\bundefined\b"));
static NO_FILES_LEFT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"too many open files|\bEMFILE\b"));
static NO_PROCESSES_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\bfork\b|new (OS |native )?thread|thread_create|temporarily unavailable|\bEAGAIN\b")
});
static NO_MEMORY_LEFT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"memory|\bOOM\b|\bENOMEM\b|alloc|failed to map|reserve enough space")
});
static FILE_TOO_LARGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"file too large|file size limit|\bEFBIG\b"));
/// Every trial has this limit, so a program's own "file too large" must not count.
static WRITE_PAST_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(errno|os error) 27\b|\bEFBIG\b|(\bwrit.*|IOException): file too large|^file size limit exceeded",
    )
});
static NOT_EXECUTABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"permission denied|\bEACCES\b|failed to map segment"));

static NO_NAMESPACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(namespaces?|unshare|bwrap|sandbox)\b.*(not permitted|\bEPERM\b)|no permissions? to .*namespace|no usable sandbox|os\.unshare\(",
    )
});
static NO_PROTOCOL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"protocol not supported|\bEPROTONOSUPPORT\b"));
static NOT_IMPLEMENTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"function not implemented|\bENOSYS\b"));
static NOT_SUPPORTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"operation not supported|\bE(OPNOTSUPP|NOTSUP)\b"));
static SOCKET_PATH_TOO_LONG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(socket|AF_UNIX|unix domain).{0,200}too long|shorter than SUN_LEN|listen EINVAL.*/tmp/",
    )
});

fn pattern(alternatives: &str) -> Regex {
    Regex::new(&format!("(?i){alternatives}")).expect("a valid pattern")
}

/// A fault, with the line that speaks of its cause. The line is empty if none does.
pub struct Cause<'e> {
    pub fault: Fault,
    pub line: &'e str,
}

/// How a program ended.
pub struct Ending<'e> {
    pub exit: Option<i32>,
    pub signal: Option<i32>,
    /// The lines of its output that may give the reason.
    pub lines: Vec<&'e str>,
}

impl<'e> Ending<'e> {
    pub fn explained_by(&self, obstacle: &Obstacle) -> Option<Cause<'e>> {
        let mut lines = self.lines.iter();
        let line =
            lines.find(|line| complains_of(line, obstacle) && !self.is_about_other_data(line));
        let (basis, line) = match line {
            Some(line) => (Basis::Observed, *line),
            None => self.circumstantial_link(obstacle)?,
        };
        let mut message = describe(obstacle);
        if !line.is_empty() {
            message += &format!(". It printed {}", quote_text(line));
        }
        // No `fail_on` can name this class.
        let fault = Fault::new(FaultClass::Launch, message).with_basis(basis);
        Some(Cause { fault, line })
    }

    /// Python raises a `KeyError` for any table, so its report must show that this one was the environment.
    fn is_about_other_data(&self, line: &str) -> bool {
        line.contains("KeyError")
            && !self
                .lines
                .iter()
                .any(|line| READS_ENVIRONMENT.is_match(line))
    }

    /// What ties the obstacle to this ending where no line names it.
    fn circumstantial_link(&self, obstacle: &Obstacle) -> Option<(Basis, &'e str)> {
        let mut lines = self.lines.iter().copied();
        match obstacle {
            Obstacle::OutsideSignal { signal } if self.signal == Some(*signal) => {
                Some((Basis::Observed, ""))
            }
            // A program can also choose that exit code.
            Obstacle::OutsideSignal { signal } => self.died_of(&[*signal]),
            Obstacle::HostLimit { resource, .. } => self.died_of(fatal_signals(*resource)),
            Obstacle::LeftOut { .. }
            | Obstacle::UnreadablePath { .. }
            | Obstacle::UnwritablePath { .. }
            | Obstacle::ProvisionedPath { .. } => Some((
                Basis::Guessed,
                lines.find(|line| NAMELESS_FILE_ERROR.is_match(line))?,
            )),
            // The line of source that failed reads the variable, and the error is about a value that is not there.
            Obstacle::UnpassedVariable { name, .. }
                if self.lines.iter().any(|line| LACKS_VALUE.is_match(line)) =>
            {
                Some((
                    Basis::Guessed,
                    lines.find(|line| {
                        names_variable(line, name) && READS_ENVIRONMENT.is_match(line)
                    })?,
                ))
            }
            // Only a package that is installed can say which modules it has.
            Obstacle::UninstalledPackages { module, .. } => Some((
                Basis::Guessed,
                lines.find(|line| missing_modules(line).any(|missing| missing == module))?,
            )),
            // An editable install points Python at the real project's folder.
            Obstacle::RealProjectFile { .. } => Some((
                Basis::Guessed,
                lines.find(|line| missing_modules(line).next().is_some())?,
            )),
            _ => None,
        }
    }

    fn died_of(&self, signals: &[i32]) -> Option<(Basis, &'e str)> {
        let signal = self.signal.or(self.exit.map(signal_behind_exit))?;
        signals.contains(&signal).then_some((Basis::Guessed, ""))
    }
}

/// Whether the obstacle is confinement doing its job, and not something that the trial lacks.
pub fn is_refusal(obstacle: &Obstacle) -> bool {
    matches!(
        obstacle,
        Obstacle::RealProjectFile { .. }
            | Obstacle::UnreadablePath { .. }
            | Obstacle::UnwritablePath { .. }
            | Obstacle::ProvisionedPath { .. }
            | Obstacle::Unavailable { .. }
    )
}

fn complains_of(line: &str, obstacle: &Obstacle) -> bool {
    match obstacle {
        Obstacle::LeftOut { path }
        | Obstacle::RealProjectFile { path }
        | Obstacle::UnreadablePath { path }
        | Obstacle::UnwritablePath { path }
        | Obstacle::ProvisionedPath { path } => {
            names_file(line, path) && FILE_COMPLAINT.is_match(line)
        }
        Obstacle::AbsentScript { path } => names_script(line, path),
        Obstacle::HiddenModule { name, .. } | Obstacle::UninstalledModule { name, .. } => {
            missing_modules(line).any(|missing| missing == name)
        }
        Obstacle::UnpassedVariable { name, .. } => {
            names_variable(line, name) && VARIABLE_COMPLAINT.is_match(line)
        }
        Obstacle::HostLimit { resource, .. } => match resource {
            HostResource::OpenFiles => NO_FILES_LEFT.is_match(line),
            HostResource::Processes => NO_PROCESSES_LEFT.is_match(line),
            HostResource::AddressSpace | HostResource::Data => NO_MEMORY_LEFT.is_match(line),
            HostResource::FileSize => FILE_TOO_LARGE.is_match(line),
            HostResource::Stack | HostResource::CpuTime => false,
        },
        Obstacle::Unavailable { feature } => match feature {
            KernelFeature::Namespaces => NO_NAMESPACE.is_match(line),
            KernelFeature::Udp | KernelFeature::UnixDatagrams => NO_PROTOCOL.is_match(line),
            KernelFeature::SystemVIpc => NOT_IMPLEMENTED.is_match(line),
            KernelFeature::ExtendedAttributes => NOT_SUPPORTED.is_match(line),
        },
        Obstacle::LongTempPath { .. } => SOCKET_PATH_TOO_LONG.is_match(line),
        Obstacle::WritesLimit { .. } => WRITE_PAST_LIMIT.is_match(line),
        Obstacle::NoExec => NOT_EXECUTABLE.is_match(line),
        Obstacle::OutsideSignal { .. }
        | Obstacle::Suspension { .. }
        | Obstacle::UninstalledPackages { .. } => false,
    }
}

/// The signals by which a program dies when it reaches this limit.
fn fatal_signals(resource: HostResource) -> &'static [i32] {
    match resource {
        HostResource::AddressSpace | HostResource::Data | HostResource::Processes => {
            &[SIGABRT, SIGSEGV, SIGTRAP]
        }
        HostResource::Stack => &[SIGSEGV],
        HostResource::CpuTime => &[SIGXCPU, SIGKILL],
        HostResource::FileSize => &[SIGXFSZ],
        HostResource::OpenFiles => &[],
    }
}

/// Advice such as `RUST_BACKTRACE=1` is no complaint.
fn names_variable(line: &str, name: &str) -> bool {
    let mut words =
        line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_=".contains(letter));
    words.any(|word| word == name)
}

/// A program may name a file from another folder, so only its last part is looked for.
fn names_file(line: &str, path: &str) -> bool {
    let Some(name) = Path::new(path).file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let mut words = line.split(|letter| !is_name_letter(letter));
    what_follows(line, name).next().is_some() || words.any(|word| is_template_of(word, name))
}

/// `mktemp` names the template that it was given, and not the name that it made of that.
fn is_template_of(template: &str, name: &str) -> bool {
    let mut pairs = template.bytes().zip(name.bytes());
    template.contains("XXX")
        && template.len() == name.len()
        && pairs.all(|(wanted, letter)| wanted == b'X' || wanted == letter)
}

/// Whether an interpreter says that it could not load the script. One that did load names itself with a line number.
fn names_script(line: &str, script: &str) -> bool {
    let mut rests = what_follows(line, script).map(|rest| {
        rest.trim_start_matches([':', ' '])
            .trim_start_matches("line ")
    });
    let is_named = rests.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()));
    is_named && CANNOT_LOAD.is_match(line)
}

/// The rest of the line after each place where `name` is not part of a longer name or a folder of a longer path.
fn what_follows<'l>(line: &'l str, name: &str) -> impl Iterator<Item = &'l str> {
    line.match_indices(name).filter_map(move |(start, _)| {
        let rest = &line[start + name.len()..];
        let goes_on = rest
            .trim_end_matches('.')
            .starts_with(|next| is_name_letter(next) || next == '/');
        (!line[..start].ends_with(is_name_letter) && !goes_on).then_some(rest)
    })
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "._-".contains(letter)
}
