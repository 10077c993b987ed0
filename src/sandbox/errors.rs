//! The errors and faults that the sandbox reports from more than one place.

use std::{io, path::Path};

use crate::format::{Fault, FaultClass};

/// Makes an argument for `map_err` that names `path` in the error.
pub fn with_path<E: Into<io::Error>>(path: impl AsRef<Path>) -> impl FnOnce(E) -> io::Error {
    move |error| {
        let error = error.into();
        let message = format!("{}: {error}", path.as_ref().display());
        io::Error::new(error.kind(), message)
    }
}

/// Whether the host has run out of disk space or memory.
pub fn is_shortage(error: &io::Error) -> bool {
    use io::ErrorKind::{OutOfMemory, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory)
}

/// Reports trouble with the sandbox itself as a fault, since it is never the target's failure.
pub fn sandbox_fault(error: io::Error) -> Fault {
    if is_shortage(&error) {
        let message = format!("the disk or memory is full: {error}");
        Fault::new(FaultClass::Resource, message)
    } else {
        Fault::new(FaultClass::Launch, error.to_string())
    }
}

pub fn interrupted() -> Fault {
    Fault::new(FaultClass::Launch, "the trial was interrupted")
}

pub fn timed_out() -> Fault {
    Fault::new(
        FaultClass::Timeout,
        "it was still running when its `timeout` ran out",
    )
}
