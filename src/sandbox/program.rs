//! Turns a launch into the file to execute, its environment, and the interpreters that it needs.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
};

use super::{
    Launch, Sandbox,
    cell::Cell,
    toolchain::{in_snapshot, search_path},
};
use crate::format::{Allow, Confinement};

const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// Where `program` is on this host's `PATH`.
pub fn locate(program: &str) -> Option<PathBuf> {
    let folders = if program.contains('/') {
        vec![PathBuf::new()]
    } else {
        search_path()
    };
    let found = folders
        .iter()
        .map(|folder| folder.join(program))
        .find(|path| is_executable(path))?;
    std::path::absolute(found).ok()
}

pub fn is_executable(path: &Path) -> bool {
    nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok() && path.is_file()
}

/// Paths are as the target sees them.
pub struct Program {
    pub file: PathBuf,
    pub argv: Vec<String>,
    pub env: BTreeMap<OsString, OsString>,
    search: Vec<PathBuf>,
    /// The workspace as the target sees it, and as trialrun can reach it.
    work: (PathBuf, PathBuf),
    /// The file and its interpreters.
    pub chain: Vec<PathBuf>,
}

impl Program {
    pub fn find(sandbox: &Sandbox, cell: &Cell, launch: &Launch, exec: &Allow) -> io::Result<Self> {
        let name = launch
            .argv
            .first()
            .ok_or_else(|| io::Error::other("the command is empty"))?;
        if launch
            .argv
            .iter()
            .chain(launch.env.keys())
            .chain(launch.env.values())
            .any(|text| text.contains('\0'))
        {
            return Err(io::Error::other(
                "an argument or a variable holds a NUL character, which no program can be given",
            ));
        }
        // The workspace's version of a project's program is the one that probes edit.
        let moved = |path: &Path| {
            in_snapshot(&cell.ground.snapshot, path)
                .map_or_else(|| path.into(), |inside| cell.seen.work.join(inside))
        };
        let mut search: Vec<_> = match launch.env.get("PATH") {
            Some(path) => env::split_paths(path)
                .map(|folder| moved(&folder))
                .collect(),
            None => sandbox
                .toolchains
                .search
                .iter()
                .map(|folder| moved(folder))
                .collect(),
        };
        if let Allow::Only(names) = exec {
            sandbox
                .toolchains
                .bypass_shims(&mut search, names.iter().chain([name]));
        }
        let mut env = BTreeMap::<OsString, OsString>::from([
            (
                "LANG".into(),
                env::var_os("LANG").unwrap_or_else(|| "C.UTF-8".into()),
            ),
            ("HOME".into(), cell.seen.home.clone().into()),
            ("TMPDIR".into(), cell.seen.temp.clone().into()),
        ]);
        env.extend(
            sandbox
                .toolchains
                .variables
                .iter()
                .map(|(name, value)| (name.into(), value.clone())),
        );
        if sandbox.confinement == Confinement::Off {
            env.extend(
                PROXY_VARIABLES
                    .iter()
                    .filter_map(|name| Some((name.into(), env::var_os(name)?))),
            );
        }
        env.extend(
            launch
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        env.insert(
            "PATH".into(),
            env::join_paths(&search).map_err(io::Error::other)?,
        );
        let work = (cell.seen.work.clone(), cell.work()?.path());
        let mut program = Self {
            file: PathBuf::new(),
            argv: launch.argv.clone(),
            env,
            search,
            work,
            chain: Vec::new(),
        };
        let missing = || io::Error::other(format!("cannot start `{name}`: it is not on PATH"));
        program.file = program.look_up(&moved(name.as_ref())).ok_or_else(missing)?;
        program.chain = program.with_interpreters(program.file.clone());
        Ok(program)
    }

    /// Adds variables that the launch did not set itself.
    pub fn inherit(&mut self, variables: Vec<(&str, String)>) {
        for (name, value) in variables {
            self.env.entry(name.into()).or_insert(value.into());
        }
    }

    /// Where trialrun finds what the target sees at `path`.
    pub fn reach(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.work.0)
            .map_or_else(|_| path.into(), |inside| self.work.1.join(inside))
    }

    pub fn look_up(&self, name: &Path) -> Option<PathBuf> {
        if name.as_os_str().as_bytes().contains(&b'/') {
            return Some(self.work.0.join(name).components().collect());
        }
        self.candidates(name).next()
    }

    /// Every program of that name on `PATH`.
    pub fn candidates(&self, name: &Path) -> impl Iterator<Item = PathBuf> {
        self.search
            .iter()
            .map(move |folder| self.work.0.join(folder).join(name))
            .filter(|path| is_executable(&self.reach(path)))
    }

    pub fn with_interpreters(&self, file: PathBuf) -> Vec<PathBuf> {
        let mut chain = vec![file];
        let mut next = 0;
        while next < chain.len().min(8) {
            let named = interpreters(&self.reach(&chain[next])).unwrap_or_default();
            chain.extend(named.iter().filter_map(|name| self.look_up(name)));
            next += 1;
        }
        chain
    }

    /// The files of the chain that are neither in the workspace nor on `PATH`.
    pub fn outside(&self, sandbox: &Sandbox) -> Vec<PathBuf> {
        let on_path = |file: &Path| {
            file.parent().is_some_and(|folder| {
                sandbox
                    .toolchains
                    .search
                    .iter()
                    .any(|entry| entry == folder)
            })
        };
        let in_system = |file: &Path| {
            ["/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib"]
                .iter()
                .any(|system| file.starts_with(system))
        };
        let shown = |file: &Path| {
            in_system(file)
                || on_path(file)
                    && file
                        .parent()
                        .is_some_and(|folder| sandbox.toolchains.grants.contains(folder))
        };
        self.chain
            .iter()
            .filter(|file| !file.starts_with(&self.work.0) && !shown(file))
            .cloned()
            .collect()
    }
}

/// What the kernel, or `env` on its behalf, runs in order to run this file.
fn interpreters(path: &Path) -> Option<Vec<PathBuf>> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut head = Vec::with_capacity(1024);
    (&file).take(1024).read_to_end(&mut head).ok()?;
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    if let Some(line) = head.strip_prefix(b"#!") {
        let mut words = line
            .split(|&byte| byte == b'\n')
            .next()?
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let first = path(words.next()?);
        let named = words
            .find(|word| !word.starts_with(b"-") && !word.contains(&b'='))
            .filter(|_| first.ends_with("env"));
        return Some([first].into_iter().chain(named.map(path)).collect());
    }
    // A 64-bit ELF file names its loader in the program header of type 3.
    let number = |at: usize, size: usize| {
        Some(
            head.get(at..at.checked_add(size)?)?
                .iter()
                .rev()
                .fold(0, |sum, &byte| sum << 8 | byte as usize),
        )
    };
    let (table, size, count) = (
        number(32, 8).filter(|_| head.starts_with(b"\x7fELF\x02"))?,
        number(54, 2)?,
        number(56, 2)?,
    );
    let header = (0..count)
        .map(|index| table.saturating_add(index * size))
        .find(|&at| number(at, 4) == Some(3))?;
    let mut name = vec![0; number(header + 32, 8)?.clamp(1, 4096) - 1];
    file.read_exact_at(&mut name, number(header + 8, 8)? as u64)
        .ok()?;
    Some(vec![path(&name)])
}
