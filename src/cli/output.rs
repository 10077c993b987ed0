//! Writes results to stdout or to files, and notes and errors to stderr.
//!
//! A closed pipe is the reader's choice, and no error.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{self, Path, PathBuf},
};

use serde::Serialize;

use crate::{
    error::Error,
    manifest::Severity,
    sandbox,
    store::Store,
    text::{count, inert},
};

const BUFFER_BYTES: usize = 1 << 16;

/// The path that stands for stdout.
pub fn stdout_path() -> &'static Path {
    Path::new("-")
}

pub fn is_stdout(path: &Path) -> bool {
    path == stdout_path()
}

/// Writes to stdout.
pub fn print(text: &str) -> Result<(), Error> {
    write_text(stdout_path(), text)
}

/// Writes to stderr. A failure is ignored, since there is nowhere left to report it.
pub fn eprint(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes one line that begins with `note:` to stderr.
pub fn note(message: &str) {
    eprint(&format!("note: {message}\n"));
}

/// Writes an error to stderr. Authoring defects are each shown with their place.
pub fn print_error(error: &Error) {
    let Error::Defects { root, defects } = error else {
        eprint(&format!("error: {}\n", inert(&error.to_string())));
        return;
    };
    let mut blocking = 0;
    for diagnostic in defects {
        eprint(&(diagnostic.render(root, console::colors_enabled_stderr()) + "\n"));
        if diagnostic.severity != Severity::Warning {
            blocking += 1;
        }
    }
    eprint(&format!(
        "{} (exit {}); nothing was launched\n",
        count(blocking, "authoring defect"),
        error.exit_status().code()
    ));
}

/// Shows `text`, and writes `value` to `json_path` if there is one. The text goes to stderr when the JSON takes stdout.
pub fn text_and_json(
    text: &str,
    json_path: Option<&Path>,
    value: &impl Serialize,
) -> Result<(), Error> {
    if json_path.is_some_and(is_stdout) {
        eprint(text);
    } else {
        print(text)?;
    }
    match json_path {
        Some(path) => write_json(path, value),
        None => Ok(()),
    }
}

pub fn write_text(path: &Path, text: &str) -> Result<(), Error> {
    write_with(path, |sink| sink.write_all(text.as_bytes()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write_with(path, |sink| {
        serde_json::to_writer_pretty(&mut *sink, value)?;
        writeln!(sink)
    })
}

/// Has `write` fill a file, whose folder is made if need be, or stdout for `-`.
pub fn write_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let written = open_sink(path).and_then(|mut sink| {
        write(&mut sink)?;
        sink.flush()
    });
    match written {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(Error::Environment(format!(
            "cannot write {}: {error}",
            path.display()
        ))),
    }
}

fn open_sink(path: &Path) -> io::Result<BufWriter<Box<dyn Write>>> {
    let sink: Box<dyn Write> = if is_stdout(path) {
        Box::new(io::stdout().lock())
    } else {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        Box::new(File::create(path)?)
    };
    Ok(BufWriter::with_capacity(BUFFER_BYTES, sink))
}

/// Hides those of `paths` that lie inside the project from targets, from now on, since reports quote expected answers.
/// So does a log of this command's own output.
pub fn withhold<'a>(
    root: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let inside_project: Vec<_> = paths
        .into_iter()
        .filter(|path| !is_stdout(path))
        .filter_map(|path| real_path(path))
        .chain(sandbox::own_output_files())
        .filter(|path| path.starts_with(root))
        .collect();
    Store::at(root).remember_reports(&inside_project)
}

/// The real path of a file that may not exist yet: that of its nearest existing ancestor, followed by the rest.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let absolute = path::absolute(path).ok()?;
    for ancestor in absolute.ancestors() {
        if let Ok(mut real) = ancestor.canonicalize() {
            real.extend(absolute.strip_prefix(ancestor).ok()?.components());
            return Some(real);
        }
    }
    None
}
