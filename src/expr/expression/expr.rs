//! Compiles an expression within its limits, and evaluates it in a scope.

use std::{borrow::Cow, sync::Arc};

use cel::{Context, IdedExpr, common::ast, parser::PrattParser};
use serde_json::Value;

use super::{
    errors::{EvalError, explain, operator_sign},
    functions::ENV,
    oversize::OversizeAccess,
    prepare::{MAX_DEPTH, VariableRead, prepare},
    values::{to_cel, to_json, to_owned_cel},
};
use crate::expr::{cache::CompileCache, scope::Scope};

const MAX_BYTES: usize = 16 << 10;
const MAX_QUESTION_MARKS: usize = 200;
const MAX_TERMS: usize = 2000;

/// A compiled CEL expression.
#[derive(Clone)]
pub struct Expr(Arc<CompiledExpr>);

struct CompiledExpr {
    source: String,
    tree: IdedExpr,
    variables: Vec<String>,
    reads: Vec<VariableRead>,
}

/// A comparison that came out false, with the value of each side.
pub struct FalseComparison<'e> {
    pub left: Value,
    pub sign: &'e str,
    pub right: Value,
}

impl Expr {
    pub fn new(source: &str) -> Result<Self, String> {
        static CACHE: CompileCache<CompiledExpr> = CompileCache::new();
        CACHE.get_or_compile(source, || compile(source)).map(Self)
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The variables that it reads and does not bind itself, sorted.
    pub fn variables(&self) -> &[String] {
        &self.0.variables
    }

    /// The parts of those variables that it reads, sorted.
    pub fn reads(&self) -> &[VariableRead] {
        &self.0.reads
    }

    /// Its string literals.
    pub fn strings(&self) -> Vec<&str> {
        super::tree::strings(&self.0.tree)
    }

    /// As [`Self::value`], for callers that need not tell one kind of error from another.
    pub fn eval(&self, scope: &Scope) -> Result<Value, String> {
        match self.value(scope) {
            Ok(value) => Ok(value.into_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Evaluates the expression. One that only names a variable borrows it from the scope.
    pub fn value<'s>(&self, scope: &'s Scope) -> Result<Cow<'s, Value>, EvalError> {
        if let Some(name) = self.bare_variable() {
            return scope
                .get(name)
                .map(Cow::Borrowed)
                .map_err(EvalError::Failed);
        }
        let bound = BoundScope::new(scope, self.variables());
        bound.evaluate(&self.0.tree).map(Cow::Owned)
    }

    /// Evaluates it with each of `items` as `name`, and the item's position as `index`. The other
    /// variables are converted only once.
    pub fn value_for_each(
        &self,
        scope: &Scope,
        name: &str,
        items: &[Value],
    ) -> Vec<Result<Value, EvalError>> {
        let mut bound = BoundScope::new(scope, self.variables());
        let mut values = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            bound.context.add_variable_from_value("index", index as i64);
            bound.context.add_variable_as_val(name, to_cel(item));
            values.push(bound.evaluate(&self.0.tree));
        }
        values
    }

    /// Finds the comparison that makes this condition false, looking through any `&&`.
    pub fn false_comparison(&self, scope: &Scope) -> Option<FalseComparison<'_>> {
        let bound = BoundScope::new(scope, self.variables());
        let mut node = &self.0.tree;
        while let ast::Expr::Call(call) = &node.expr {
            match (operator_sign(&call.func_name), &call.args[..]) {
                ("&&", sides) => {
                    node = sides
                        .iter()
                        .find(|side| bound.peek(side) == Some(Value::Bool(false)))?;
                }
                (sign @ ("==" | "!=" | "<" | "<=" | ">" | ">=" | "in"), [left, right]) => {
                    return Some(FalseComparison {
                        left: bound.peek(left)?,
                        sign,
                        right: bound.peek(right)?,
                    });
                }
                _ => break,
            }
        }
        None
    }

    pub(super) fn tree(&self) -> &IdedExpr {
        &self.0.tree
    }

    /// Those of its variables that have a value in `scope`.
    pub(super) fn variables_in(&self, scope: &Scope) -> Vec<&str> {
        let names = self.variables().iter().map(String::as_str);
        names.filter(|name| scope.get(name).is_ok()).collect()
    }

    /// The variable's name, if the expression is nothing else. `files` is left to the evaluator,
    /// which notices oversize files, and so is the name of a type, which is no variable.
    fn bare_variable(&self) -> Option<&str> {
        match &self.0.tree.expr {
            ast::Expr::Ident(name) if name != "files" && !self.variables().is_empty() => Some(name),
            _ => None,
        }
    }
}

/// The variables of a scope that one expression needs, converted for the library.
pub(super) struct BoundScope<'s> {
    scope: &'s Scope<'s>,
    context: Context<'s, 's>,
    oversize: OversizeAccess,
}

impl<'s> BoundScope<'s> {
    pub fn new(scope: &'s Scope<'s>, variables: &[String]) -> Self {
        let mut context = Context::with_env(ENV.clone());
        let oversize = OversizeAccess::default();
        for name in variables {
            let value = match scope.get(name) {
                Ok(Value::Object(files)) if name == "files" => {
                    oversize.watch(files, &scope.oversize_files().collect())
                }
                Ok(value) => to_cel(value),
                // A missing variable stays unbound, since `a || b` can be decided without one side.
                Err(_) => continue,
            };
            context.add_variable_as_val(name, value);
        }
        Self {
            scope,
            context,
            oversize,
        }
    }

    pub fn add_local(&mut self, name: &str, value: &Value) {
        self.context.add_variable_as_val(name, to_owned_cel(value));
    }

    fn evaluate(&self, tree: &IdedExpr) -> Result<Value, EvalError> {
        let result = self.context.resolve(tree);
        if let Some(path) = self.oversize.take() {
            return Err(EvalError::TooLarge(format!(
                "{path} is too large for its content to be kept as evidence"
            )));
        }
        let value = result.map_err(|error| explain(error, self.scope))?;
        to_json(&value).map_err(EvalError::Failed)
    }

    /// Evaluates a part of an expression. It gives `None` for a value that has no JSON form.
    pub fn try_evaluate(&self, node: &IdedExpr) -> Result<Option<Value>, EvalError> {
        match self.context.resolve(node) {
            Ok(value) => Ok(to_json(&value).ok()),
            Err(error) => Err(explain(error, self.scope)),
        }
    }

    /// The value of a part of an expression, if it has one.
    pub fn peek(&self, node: &IdedExpr) -> Option<Value> {
        self.try_evaluate(node).ok()?
    }
}

fn compile(source: &str) -> Result<CompiledExpr, String> {
    check_size(source)?;
    let mut tree = parse(source)?;
    let reads = prepare(&mut tree)?;
    let mut variables: Vec<String> = reads.iter().map(|read| read.variable().into()).collect();
    variables.dedup();
    Ok(CompiledExpr {
        source: source.into(),
        tree,
        variables,
        reads,
    })
}

fn check_size(source: &str) -> Result<(), String> {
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
    Ok(())
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parser = PrattParser::new()
        .max_recursion_depth(MAX_DEPTH)
        .max_expression_node_count(MAX_TERMS)
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(true);
    let errors = match parser.parse(source) {
        Ok(tree) => return Ok(tree),
        Err(failure) => failure.errors,
    };
    let first = errors.first().ok_or("not a CEL expression")?;
    let (line, column) = first.pos;
    if line > 1 {
        Err(format!("{} (line {line}, column {column})", first.msg))
    } else if column > 0 {
        Err(format!("{} (column {column})", first.msg))
    } else {
        Err(first.msg.clone())
    }
}
