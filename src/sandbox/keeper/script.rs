//! A list of system calls as data: built where allocating is possible, run where it is not.

use std::{any::Any, ffi::OsStr, io, os::unix::ffi::OsStrExt};

pub struct Call {
    pub number: libc::c_long,
    pub args: [usize; 5],
    /// What it is for, to name in an error. Without one, its failure is ignored.
    pub purpose: Option<String>,
}

#[derive(Default)]
pub struct Script {
    pub(super) calls: Vec<Call>,
    /// What the arguments point at.
    kept: Vec<Box<dyn Any + Send>>,
}

impl Script {
    pub fn must(&mut self, purpose: impl Into<String>, number: libc::c_long, args: &[usize]) {
        self.push(Some(purpose.into()), number, args);
    }

    pub fn may(&mut self, number: libc::c_long, args: &[usize]) {
        self.push(None, number, args);
    }

    fn push(&mut self, purpose: Option<String>, number: libc::c_long, given: &[usize]) {
        let mut args = [0; 5];
        args[..given.len()].copy_from_slice(given);
        self.calls.push(Call {
            number,
            args,
            purpose,
        });
    }

    /// The address of these values, valid as long as the script.
    pub fn array<T: Send + 'static>(&mut self, values: Vec<T>) -> usize {
        let address = values.as_ptr() as usize;
        self.kept.push(Box::new(values));
        address
    }

    /// The address of a C string.
    pub fn text(&mut self, text: impl AsRef<OsStr>) -> usize {
        self.array([text.as_ref().as_bytes(), &[0]].concat())
    }

    /// The address of a list of C strings that ends in a null pointer.
    pub fn texts(&mut self, texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> usize {
        let pointers = texts
            .into_iter()
            .map(|text| self.text(text))
            .chain([0])
            .collect();
        self.array(pointers)
    }

    pub(super) fn error(&self, call: usize, result: isize) -> io::Error {
        let cause = io::Error::from_raw_os_error(-result as i32);
        let purpose = self
            .calls
            .get(call)
            .and_then(|call| call.purpose.as_deref())
            .unwrap_or("start a process");
        io::Error::new(cause.kind(), format!("cannot {purpose}: {cause}"))
    }
}
