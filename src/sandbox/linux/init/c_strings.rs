//! Strings in the form that system calls take.

use std::{
    ffi::{CStr, CString, c_char},
    os::unix::ffi::OsStrExt,
    path::Path,
    ptr,
};

/// No file has a path with a NUL in it. Such a path becomes the empty one, which no call accepts.
pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

/// A list of C strings that ends in a null pointer, as `execve` takes it.
pub struct CStringArray {
    strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

// SAFETY: the pointers lead only into `strings`, which this value owns and never changes.
unsafe impl Send for CStringArray {}

impl CStringArray {
    /// The items have been checked for NUL. One that had it would become empty.
    pub fn new(items: impl Iterator<Item = impl Into<Vec<u8>>>) -> Self {
        let strings: Vec<_> = items
            .map(|item| CString::new(item).unwrap_or_default())
            .collect();
        let starts = strings.iter().map(|string| string.as_ptr());
        let pointers = starts.chain([ptr::null()]).collect();
        Self { strings, pointers }
    }

    pub fn first(&self) -> &CStr {
        self.strings.first().map_or(c"", CString::as_c_str)
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
