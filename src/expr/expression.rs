//! CEL expressions over JSON values.

use std::{borrow::Cow, fmt, sync::Arc};

use cel::{Context, ExecutionError, IdedExpr, parser::PrattParser};
use serde_json::Value;

use super::{
    Compiled, Scope, VariableRead,
    cel_functions::ENV,
    cel_tree::{self, MAX_DEPTH},
    cel_values::{Unkept, to_cel, to_json},
};

const MAX_BYTES: usize = 16 << 10;
const MAX_QUESTION_MARKS: usize = 200;
const MAX_TERMS: usize = 2000;

#[derive(Clone)]
pub struct Expr(Arc<Program>);

struct Program {
    source: String,
    tree: IdedExpr,
    variables: Vec<String>,
    reads: Vec<VariableRead>,
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq)]
pub enum NoValue {
    /// The evidence is missing or mistyped.
    Failed(String),
    /// It needs more than trialrun keeps or computes, so nothing is known either way.
    TooLarge(String),
}

impl fmt::Display for NoValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Failed(why) | Self::TooLarge(why)) = self;
        f.write_str(why)
    }
}

impl Expr {
    pub fn new(source: &str) -> Result<Self, String> {
        static PROGRAMS: Compiled<Program> = Compiled::new();
        PROGRAMS.get(source, || compile(source)).map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The variables that it reads and does not bind itself.
    pub fn variables(&self) -> &[String] {
        &self.0.variables
    }

    /// The parts of those variables that it reads.
    pub fn reads(&self) -> &[VariableRead] {
        &self.0.reads
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value, String> {
        self.value(scope)
            .map(Cow::into_owned)
            .map_err(|why| why.to_string())
    }

    pub fn value<'s>(&self, scope: &'s Scope) -> Result<Cow<'s, Value>, NoValue> {
        match &self.0.tree.expr {
            cel::common::ast::Expr::Ident(name)
                if name != "files" && !self.variables().is_empty() =>
            {
                scope.get(name).map(Cow::Borrowed).map_err(NoValue::Failed)
            }
            _ => {
                let (context, unkept) = self.bind(scope);
                self.run(&context, scope, &unkept).map(Cow::Owned)
            }
        }
    }

    /// Its value with each of these as `name`, and its position as `index`. The other variables are converted once.
    pub fn value_for_each(
        &self,
        scope: &Scope,
        name: &str,
        items: &[Value],
    ) -> Vec<Result<Value, NoValue>> {
        let (mut context, unkept) = self.bind(scope);
        let run = |(index, item)| {
            context.add_variable_from_value::<_, i64>("index", index);
            context.add_variable_as_val(name, to_cel(item));
            self.run(&context, scope, &unkept)
        };
        (0..).zip(items).map(run).collect()
    }

    /// The sides and the sign of the comparison that makes this condition false, if one does.
    pub fn false_comparison(&self, scope: &Scope) -> Option<(Value, &str, Value)> {
        let (context, _) = self.bind(scope);
        let value = |tree| to_json(&context.resolve(tree).ok()?).ok();
        let mut tree = &self.0.tree;
        loop {
            let cel::common::ast::Expr::Call(call) = &tree.expr else {
                return None;
            };
            match (call.func_name.trim_matches(['_', '@']), &call.args[..]) {
                ("&&", sides) => {
                    tree = sides
                        .iter()
                        .find(|&side| value(side) == Some(false.into()))?
                }
                (sign @ ("==" | "!=" | "<" | "<=" | ">" | ">=" | "in"), [left, right]) => {
                    return Some((value(left)?, sign, value(right)?));
                }
                _ => return None,
            }
        }
    }

    /// A missing variable stays unbound, since `a || b` can be decided without one side.
    fn bind<'s>(&self, scope: &'s Scope) -> (Context<'s, 's>, Unkept) {
        let mut context = Context::with_env(ENV.clone());
        let unkept = Unkept::default();
        for name in self.variables() {
            match scope.get(name) {
                Ok(Value::Object(files)) if name == "files" => {
                    context.add_variable_as_val(
                        name,
                        unkept.files(files, scope.oversize_files().collect()),
                    );
                }
                Ok(value) => context.add_variable_as_val(name, to_cel(value)),
                Err(_) => {}
            }
        }
        (context, unkept)
    }

    fn run(&self, context: &Context, scope: &Scope, unkept: &Unkept) -> Result<Value, NoValue> {
        let result = context.resolve(&self.0.tree);
        if let Some(path) = unkept.needed() {
            return Err(NoValue::TooLarge(format!(
                "{path} is too large for its content to be kept as evidence"
            )));
        }
        to_json(&result.map_err(|error| explain(error, scope))?).map_err(NoValue::Failed)
    }
}

fn compile(source: &str) -> Result<Program, String> {
    if source.len() > MAX_BYTES {
        return Err(format!(
            "the expression has {} bytes, and the limit is {MAX_BYTES}",
            source.len()
        ));
    }
    // The parser's own limit on nesting does not count a chain of conditionals.
    if source.matches('?').count() > MAX_QUESTION_MARKS {
        return Err(format!(
            "the expression has more than {MAX_QUESTION_MARKS} question marks"
        ));
    }
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_DEPTH)
        .max_expression_node_count(MAX_TERMS)
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true);
    let mut tree = parser
        .parse(source)
        .map_err(|errors| match errors.errors.first() {
            Some(first) if first.pos.0 > 1 => format!(
                "{} (line {}, column {})",
                first.msg, first.pos.0, first.pos.1
            ),
            Some(first) if first.pos.1 > 0 => format!("{} (column {})", first.msg, first.pos.1),
            Some(first) => first.msg.clone(),
            None => "not a CEL expression".into(),
        })?;
    let reads = cel_tree::prepare(&mut tree)?;
    let mut variables: Vec<_> = reads.iter().map(|read| read.path[0].clone()).collect();
    variables.dedup();
    Ok(Program {
        source: source.into(),
        tree,
        variables,
        reads,
    })
}

/// The library's own messages print whole values, with tables in hash order.
fn explain(error: ExecutionError, scope: &Scope) -> NoValue {
    use ExecutionError as E;
    NoValue::Failed(match error {
        E::IterationBudgetExceeded { limit } => {
            return NoValue::TooLarge(format!("the expression needs more than {limit} iterations"));
        }
        E::UndeclaredReference(name) => scope
            .get(&name)
            .err()
            .unwrap_or_else(|| format!("`{name}` is unknown")),
        E::NoSuchKey(key) => format!("there is no key `{key}`"),
        E::IndexOutOfBounds(cel::Value::Int(index)) => format!("the list has no item {index}"),
        E::FunctionError { function, message } if function.starts_with('@') => message,
        E::FunctionError { function, message } => format!("{function}: {message}"),
        E::UnexpectedType { got, want } => format!("found {got} where {want} is needed"),
        E::NoSuchOverload(call) => match (call.function(), call.argument_types()) {
            ("_._" | "_[_]", [value, key]) => format!("cannot look up a {key} key in {value}"),
            (name, types) => format!(
                "`{}` does not apply to {}",
                name.trim_matches(['_', '@']),
                types.join(" and ")
            ),
        },
        E::UnsupportedBinaryOperator(name, a, b) => {
            format!("cannot {name} {} and {}", a.type_of(), b.type_of())
        }
        E::ValuesNotComparable(a, b) => {
            format!("cannot compare {} with {}", a.type_of(), b.type_of())
        }
        E::UnsupportedIndex(key, value) => {
            format!("cannot look up {} in {}", key.type_of(), value.type_of())
        }
        E::UnsupportedKeyType(key) => format!("{} cannot be a key", key.type_of()),
        other => other.to_string(),
    })
}
