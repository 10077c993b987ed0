//! Where results and complaints go. A closed pipe is the reader's choice, and no error.

mod reports;

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

pub use reports::Reports;

use crate::{error::Error, manifest::Severity, store::Store, text};

/// Reports quote expected answers, so those inside the project are withheld from targets from now on.
pub fn withhold<'a>(
    root: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let files = paths
        .into_iter()
        .filter(|path| !is_stdout(path))
        .filter_map(|path| resolve(path));
    Store::at(root).remember_reports(
        &files
            .filter(|path| path.starts_with(root))
            .collect::<Vec<_>>(),
    )
}

fn is_stdout(path: &Path) -> bool {
    path == "-"
}

/// The real path of a file that may not exist yet.
fn resolve(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    absolute.ancestors().find_map(|known| {
        Some(
            known
                .canonicalize()
                .ok()?
                .components()
                .chain(absolute.strip_prefix(known).ok()?.components())
                .collect(),
        )
    })
}

/// Writes to a file, or to stdout for `-`.
pub fn write_to(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let attempt = || {
        let sink: Box<dyn Write> = if is_stdout(path) {
            Box::new(io::stdout().lock())
        } else {
            path.parent()
                .into_iter()
                .try_for_each(std::fs::create_dir_all)?;
            Box::new(std::fs::File::create(path)?)
        };
        let mut sink = BufWriter::with_capacity(1 << 16, sink);
        write(&mut sink).and_then(|()| sink.flush())
    };
    match attempt() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Environment(
            format!("cannot write {}: {error}", path.display()),
        )),
        _ => Ok(()),
    }
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), Error> {
    write_to(path, |sink| {
        serde_json::to_writer_pretty(&mut *sink, value)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(sink))
    })
}

/// Shows `text`, which goes to stderr when stdout is taken by the JSON.
pub fn text_and_json(
    text: &str,
    json: Option<&Path>,
    value: &impl serde::Serialize,
) -> Result<(), Error> {
    if json.is_some_and(is_stdout) {
        say(text)
    } else {
        print(text)?
    }
    json.into_iter()
        .try_for_each(|path| write_json(path, value))
}

/// To stdout.
pub fn print(text: &str) -> Result<(), Error> {
    write_to(Path::new("-"), |sink| sink.write_all(text.as_bytes()))
}

/// To stderr.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Returns the exit code.
pub fn complain(error: &Error) -> u8 {
    match error {
        Error::Defects { root, defects } => {
            defects.iter().for_each(|defect| {
                say(&(defect.render(root, console::colors_enabled_stderr()) + "\n"))
            });
            let blocking = defects
                .iter()
                .filter(|defect| defect.severity != Severity::Warning)
                .count();
            say(&format!(
                "{} (exit 10); nothing was launched\n",
                text::count(blocking, "authoring defect")
            ));
        }
        _ => say(&format!("error: {}\n", text::inert(&error.to_string()))),
    }
    error.exit()
}
