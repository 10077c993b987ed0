//! Jinja templates: strict about undefined values, with no escaping and bounded work.

use std::{
    io,
    panic::resume_unwind,
    sync::{Arc, LazyLock, Mutex},
    thread,
};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value,
    syntax::SyntaxConfig,
    value::{Kwargs, Serde, ValueKind},
};
use regex::Regex;

use super::{Compiled, Scope};

const MAX_BYTES: usize = 1 << 20;
const MAX_RENDERED: usize = 64 << 20;
const MAX_RECURSION: usize = 100;
const MAX_TAG_TOKENS: usize = 2000;
/// The deepest template that the library accepts needs more stack than a thread usually has.
const COMPILER_STACK: usize = 32 << 20;
const MAX_BRANCHES: usize = 500;
const MAX_STEPS: u64 = 5_000_000;
const NAME: &str = "template";

/// Gives a workspace file's text to `read()`.
pub type FileReader = Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

#[derive(Clone)]
pub struct Template(Arc<Program>);

struct Program {
    source: String,
    environment: Environment<'static>,
    variables: Vec<String>,
    reads: Vec<String>,
}

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        static PROGRAMS: Compiled<Program> = Compiled::new();
        let compile_apart = || {
            thread::scope(|scope| {
                let compiler = thread::Builder::new()
                    .stack_size(COMPILER_STACK)
                    .spawn_scoped(scope, || compile(source));
                compiler
                    .map_err(|error| error.to_string())?
                    .join()
                    .unwrap_or_else(|panic| resume_unwind(panic))
            })
        };
        PROGRAMS.get(source, compile_apart).map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn variables(&self) -> &[String] {
        &self.0.variables
    }

    /// The literal paths given to `read()`.
    pub fn reads(&self) -> &[String] {
        &self.0.reads
    }

    /// Returns the text, and the paths that `read()` inlined.
    pub fn render(&self, scope: &Scope, read: FileReader) -> Result<(String, Vec<String>), String> {
        let inlined = Arc::new(Mutex::new(Vec::<String>::new()));
        let noted = inlined.clone();
        let read = Value::from_function(move |path: String| {
            let text = read(&path).map_err(|why| Error::new(ErrorKind::InvalidOperation, why))?;
            noted.lock().expect("no panic while noting").push(path);
            Ok::<_, Error>(text)
        });
        let known = self
            .variables()
            .iter()
            .filter_map(|name| Some((name.as_str(), scope.get(name).ok()?)));
        let context = known
            .map(|(name, value)| (name, Value::from(Serde(value))))
            .chain([("read", read)]);
        let mut output = Bounded(Vec::new());
        let template = self
            .0
            .environment
            .get_template(NAME)
            .expect("added when compiled");
        if let Err(error) = template.render_captured_to(Value::from_pairs(context), &mut output) {
            let missing = self
                .variables()
                .iter()
                .find_map(|name| scope.get(name).err());
            return Err(match (error.kind(), missing) {
                (ErrorKind::UndefinedError, Some(why)) => why,
                (ErrorKind::OutOfFuel, _) => {
                    format!("the template needs more than {MAX_STEPS} steps")
                }
                (ErrorKind::WriteFailure, _) => {
                    format!("the template gives more than {} MiB", MAX_RENDERED >> 20)
                }
                _ => describe(&error, self.source()),
            });
        }
        let mut inlined = inlined.lock().expect("no panic while noting").clone();
        inlined.sort();
        inlined.dedup();
        Ok((
            String::from_utf8(output.0).map_err(|error| error.to_string())?,
            inlined,
        ))
    }

    /// Renders where there is no workspace to read.
    pub fn render_without_files(&self, scope: &Scope) -> Result<String, String> {
        let refuse: FileReader = Arc::new(|_| Err("`read()` works only in prompts".into()));
        self.render(scope, refuse).map(|(text, _)| text)
    }
}

static BASE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(
        SyntaxConfig::builder()
            .keep_trailing_newline(true)
            .build()
            .expect("default delimiters"),
    );
    environment.set_recursion_limit(MAX_RECURSION);
    environment.set_fuel(Some(MAX_STEPS));
    // Values print as JSON, as they do with no template, and not as Python would print them.
    environment.set_formatter(
        |output, _, value| match (value.as_str(), value.is_undefined()) {
            (Some(text), _) => Ok(output.write_str(text)?),
            // Strictness has been applied by now; this is an `if` with no `else`.
            (_, true) => Ok(()),
            _ => Ok(output.write_str(&json(value, false)?)?),
        },
    );
    // The library's own escapes for HTML.
    environment.add_filter(
        "tojson",
        |value: Value, indent: Option<Value>, options: Kwargs| {
            json(
                &value,
                indent
                    .or(options.get("indent")?)
                    .is_some_and(|indent| indent.is_true()),
            )
        },
    );
    environment
});

fn compile(source: &str) -> Result<Program, String> {
    if source.len() > MAX_BYTES {
        return Err(format!(
            "the template has {} bytes, and the limit is {MAX_BYTES}",
            source.len()
        ));
    }
    check_chains(source)?;
    let mut environment = BASE.clone();
    environment
        .add_template_owned(NAME, source.to_owned())
        .map_err(|error| describe(&error, source))?;
    let undeclared = environment
        .get_template(NAME)
        .expect("just added")
        .undeclared_variables(false);
    let calls_read = undeclared.contains("read");
    let is_function = |name: &str| name == "read" || BASE.globals().any(|global| global.0 == name);
    let mut variables: Vec<_> = undeclared
        .into_iter()
        .filter(|name| !is_function(name))
        .collect();
    variables.sort();
    let reads = if calls_read {
        literal_reads(source)
    } else {
        Vec::new()
    };
    Ok(Program {
        source: source.into(),
        environment,
        variables,
        reads,
    })
}

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?s){source}")).expect("a valid pattern")
}

/// The library does not expose its syntax tree, so this finds the tags, past comments and raw blocks.
fn tags(source: &str) -> impl Iterator<Item = &str> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let ignored = r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?endraw\s*[-+]?%\}";
        pattern(&format!(
            r#"{ignored}|(\{{[{{%](?:{STRING}|[^"'])*?(?:[}}%]\}}|$))"#
        ))
    });
    TAG.captures_iter(source)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The library compiles a chain of operators or branches by recursion, and sets no limit on it.
fn check_chains(source: &str) -> Result<(), String> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"{STRING}|[[:word:]]+|[[:punct:]]")));
    if source.len() > MAX_TAG_TOKENS
        && tags(source).any(|tag| TOKEN.find_iter(tag).nth(MAX_TAG_TOKENS).is_some())
    {
        return Err(format!(
            "a tag of the template is unclosed, or has more than {MAX_TAG_TOKENS} words and signs"
        ));
    }
    if source.contains("elif")
        && tags(source).filter(|tag| tag.contains("elif")).count() > MAX_BRANCHES
    {
        return Err(format!(
            "the template has more than {MAX_BRANCHES} `elif` branches"
        ));
    }
    Ok(())
}

fn literal_reads(source: &str) -> Vec<String> {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[^.[:word:]]read\s*\(\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\)"#));
    let calls = tags(source).flat_map(|tag| CALL.captures_iter(tag));
    let mut paths: Vec<String> = calls
        .map(|found| found.extract::<1>().1[0].into())
        .collect();
    paths.sort();
    paths.dedup();
    paths
}

/// An undefined value would otherwise be written as `null`.
fn json(value: &Value, indented: bool) -> Result<String, Error> {
    let mut pending = vec![value.clone()];
    while let Some(value) = pending.pop() {
        match value.kind() {
            ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
            ValueKind::Seq => pending.extend(value.try_iter()?),
            ValueKind::Map => pending.extend(
                value
                    .try_iter()?
                    .filter_map(|key| value.get_item(&key).ok()),
            ),
            _ => {}
        }
    }
    let written = if indented {
        serde_json::to_string_pretty(value)
    } else {
        serde_json::to_string(value)
    };
    written.map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}

fn describe(error: &Error, source: &str) -> String {
    let what = match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    let line = error.line().unwrap_or(1);
    let text = source
        .lines()
        .nth(line.saturating_sub(1))
        .unwrap_or_default()
        .trim();
    format!(
        "{what}, in line {line} of the template: {}",
        text.chars().take(100).collect::<String>()
    )
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_RENDERED {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
