//! Reads which interpreter or loader an executable file asks for.

use std::{
    ffi::OsStr,
    fs::File,
    io::Read,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

/// Both a `#!` line and the program headers of an ELF file are looked for in this many bytes.
const HEAD_SIZE: usize = 1024;

/// Lists what the kernel, or `env` on its behalf, runs in order to run this file.
pub fn interpreters(path: &Path) -> Option<Vec<PathBuf>> {
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    let mut head = Vec::with_capacity(HEAD_SIZE);
    (&file).take(HEAD_SIZE as u64).read_to_end(&mut head).ok()?;
    match head.strip_prefix(b"#!") {
        Some(script) => script_interpreters(script),
        None => Some(vec![elf_loader(&file, &head)?]),
    }
}

fn script_interpreters(script: &[u8]) -> Option<Vec<PathBuf>> {
    let line = script.split(|&byte| byte == b'\n').next()?;
    let mut words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let interpreter = path_from(words.next()?);
    // `env` runs the first word that is neither an option nor an assignment.
    if interpreter.ends_with("env")
        && let Some(name) = words.find(|word| !word.starts_with(b"-") && !word.contains(&b'='))
    {
        return Some(vec![interpreter, path_from(name)]);
    }
    Some(vec![interpreter])
}

/// A 64-bit ELF file names its loader in the segment of type `PT_INTERP`.
fn elf_loader(file: &File, head: &[u8]) -> Option<PathBuf> {
    const PT_INTERP: usize = 3;
    if !head.starts_with(b"\x7fELF\x02") {
        return None;
    }
    let table_offset = little_endian(head, 32, 8)?;
    let header_size = little_endian(head, 54, 2)?;
    let header_count = little_endian(head, 56, 2)?;
    let header = (0..header_count)
        .map(|index| table_offset.saturating_add(index * header_size))
        .find(|&header| little_endian(head, header, 4) == Some(PT_INTERP))?;
    let name_offset = little_endian(head, header + 8, 8)?;
    let size_with_nul = little_endian(head, header + 32, 8)?.clamp(1, 4096);
    let mut name = vec![0; size_with_nul - 1];
    file.read_exact_at(&mut name, name_offset as u64).ok()?;
    Some(path_from(&name))
}

fn little_endian(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let field = bytes.get(offset..offset.checked_add(size)?)?;
    let mut number = 0;
    for &byte in field.iter().rev() {
        number = (number << 8) | usize::from(byte);
    }
    Some(number)
}

fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
