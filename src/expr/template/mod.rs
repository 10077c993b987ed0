//! Jinja templates: strict about undefined values, with no escaping and bounded work.

mod environment;
mod scan;
mod values;

use std::{
    io,
    panic::resume_unwind,
    sync::{Arc, Mutex},
    thread,
};

use minijinja::{Environment, Error, ErrorKind, Value};

use self::environment::{BASE_ENVIRONMENT, MAX_STEPS};
pub use self::values::{AsJson, to_template_value};
use super::{cache::CompileCache, scope::Scope};

const MAX_SOURCE_BYTES: usize = 1 << 20;
const MAX_RENDERED_BYTES: usize = 64 << 20;
/// The deepest template that the library accepts needs more stack than a thread usually has.
const COMPILER_STACK_BYTES: usize = 32 << 20;
/// Each template has an environment to itself, in which it has this name.
const TEMPLATE_NAME: &str = "template";

/// Gives a workspace file's text to `read()`.
pub type FileReader = Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

/// A compiled template.
#[derive(Clone)]
pub struct Template(Arc<CompiledTemplate>);

struct CompiledTemplate {
    source: String,
    environment: Environment<'static>,
    variables: Vec<String>,
    reads: Vec<String>,
}

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        static CACHE: CompileCache<CompiledTemplate> = CompileCache::new();
        CACHE
            .get_or_compile(source, || compile_on_large_stack(source))
            .map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The variables that it reads and does not set itself, sorted.
    pub fn variables(&self) -> &[String] {
        &self.0.variables
    }

    /// Whether it uses this name for anything, such as a key. The library shows no more of its tree.
    pub fn has_name(&self, name: &str) -> bool {
        scan::has_name(self.source(), name)
    }

    /// The literal paths given to `read()`, sorted.
    pub fn reads(&self) -> &[String] {
        &self.0.reads
    }

    /// Returns the text, and the paths that `read()` inlined.
    pub fn render(&self, scope: &Scope, read: FileReader) -> Result<(String, Vec<String>), String> {
        let inlined = Arc::new(Mutex::new(Vec::new()));
        let variables = self.variables().iter().filter_map(|name| {
            let value = scope.get(name).ok()?;
            Some((name.as_str(), values::to_template_value(value)))
        });
        let functions = [("read", read_function(read, inlined.clone()))];
        let context = Value::from_pairs(variables.chain(functions));

        let mut output = BoundedOutput(Vec::new());
        let template = self.0.environment.get_template(TEMPLATE_NAME);
        template
            .expect("added when compiled")
            .render_captured_to(context, &mut output)
            .map_err(|error| self.explain_render_error(&error, scope))?;
        let text = String::from_utf8(output.0).map_err(|error| error.to_string())?;

        let mut inlined = inlined.lock().expect("no panic while noting").clone();
        inlined.sort();
        inlined.dedup();
        Ok((text, inlined))
    }

    /// Renders where there is no workspace to read.
    pub fn render_without_files(&self, scope: &Scope) -> Result<String, String> {
        let refuse: FileReader = Arc::new(|_| Err("`read()` works only in prompts".into()));
        let (text, _) = self.render(scope, refuse)?;
        Ok(text)
    }

    fn explain_render_error(&self, error: &Error, scope: &Scope) -> String {
        match error.kind() {
            // The scope knows why a variable is missing, which says more than "undefined".
            ErrorKind::UndefinedError => self
                .variables()
                .iter()
                .find_map(|name| scope.get(name).err())
                .unwrap_or_else(|| describe_error(error, self.source())),
            ErrorKind::OutOfFuel => format!("the template needs more than {MAX_STEPS} steps"),
            ErrorKind::WriteFailure => {
                format!(
                    "the template gives more than {} MiB",
                    MAX_RENDERED_BYTES >> 20
                )
            }
            _ => describe_error(error, self.source()),
        }
    }
}

/// The template function `read(path)`. It adds each path that it reads to `inlined`.
fn read_function(read: FileReader, inlined: Arc<Mutex<Vec<String>>>) -> Value {
    Value::from_function(move |path: String| -> Result<String, Error> {
        let text = read(&path).map_err(|why| Error::new(ErrorKind::InvalidOperation, why))?;
        inlined.lock().expect("no panic while noting").push(path);
        Ok(text)
    })
}

fn compile_on_large_stack(source: &str) -> Result<CompiledTemplate, String> {
    thread::scope(|threads| {
        let compiler = thread::Builder::new()
            .stack_size(COMPILER_STACK_BYTES)
            .spawn_scoped(threads, || compile(source))
            .map_err(|error| error.to_string())?;
        compiler.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn compile(source: &str) -> Result<CompiledTemplate, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!(
            "the template has {} bytes, and the limit is {MAX_SOURCE_BYTES}",
            source.len()
        ));
    }
    scan::check_chain_lengths(source)?;
    let mut environment = BASE_ENVIRONMENT.clone();
    environment
        .add_template_owned(TEMPLATE_NAME, source.to_owned())
        .map_err(|error| describe_error(&error, source))?;

    let undeclared = environment
        .get_template(TEMPLATE_NAME)
        .expect("just added")
        .undeclared_variables(false);
    let reads = if undeclared.contains("read") {
        scan::literal_reads(source)
    } else {
        Vec::new()
    };
    let mut variables: Vec<_> = undeclared
        .into_iter()
        .filter(|name| !is_function(name))
        .collect();
    variables.sort();
    Ok(CompiledTemplate {
        source: source.into(),
        environment,
        variables,
        reads,
    })
}

fn is_function(name: &str) -> bool {
    name == "read" || BASE_ENVIRONMENT.globals().any(|(global, _)| global == name)
}

/// Says what went wrong, and quotes the start of the line where it did.
fn describe_error(error: &Error, source: &str) -> String {
    let what = match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    };
    let number = error.line().unwrap_or(1);
    let line = source.lines().nth(number.saturating_sub(1));
    let start: String = line.unwrap_or_default().trim().chars().take(100).collect();
    format!("{what}, in line {number} of the template: {start}")
}

/// A buffer that refuses to grow past [`MAX_RENDERED_BYTES`].
struct BoundedOutput(Vec<u8>);

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_RENDERED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
