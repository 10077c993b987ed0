//! One pass over a parsed expression that checks its calls, swaps in our operators, and notes which
//! parts of which variables it reads.
//!
//! To find the reads, each node reports the path that it stands for, if any: `json` is `[json]`, and
//! `json.items` extends that by a key. The path is recorded as a read when it reaches a node that
//! uses the value and does not merely step into it. A loop variable stands for its range's path
//! followed by [`EVERY_ITEM`], so `json.items.all(x, x.n > 0)` reads `json.items[*].n`.

use std::mem::take;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use super::{check_call::check_call, functions::ENV, macros};

pub const MAX_DEPTH: u16 = 48;

/// The step of a path that stands for all items of a list.
pub const EVERY_ITEM: &str = "[*]";
/// The step of a path that stands for one item, chosen by position.
pub const ONE_ITEM: &str = "[n]";

pub fn is_item_step(step: &str) -> bool {
    step == EVERY_ITEM || step == ONE_ITEM
}

/// A part of a variable that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableRead {
    /// The variable, then keys and list steps.
    pub path: Vec<String>,
    /// False where only its presence, size or keys are used.
    pub whole: bool,
}

impl VariableRead {
    pub fn variable(&self) -> &str {
        &self.path[0]
    }

    /// The path, in which a field of a step counts as the variable of that name: `steps[0].json` is `json`.
    pub fn within_step(&self) -> &[String] {
        match &self.path[..] {
            [variable, _index, field @ ..] if variable == "steps" && !field.is_empty() => field,
            path => path,
        }
    }

    /// The same read, where `item` stands for every item of `list`.
    pub fn with_item_of(&self, list: &Self) -> Self {
        if self.variable() != "item" {
            return self.clone();
        }
        Self {
            path: [&list.path[..], &[EVERY_ITEM.into()], &self.path[1..]].concat(),
            whole: self.whole,
        }
    }
}

/// Rewrites the tree in place, and returns its reads, sorted.
pub fn prepare(tree: &mut IdedExpr) -> Result<Vec<VariableRead>, String> {
    let mut visitor = ReadCollector::default();
    visitor.read(tree, ReadExtent::Whole)?;
    let mut reads = visitor.reads;
    reads.sort();
    reads.dedup();
    Ok(reads)
}

/// The part of a variable that a node stands for. It is `None` for a computed value.
type NodePath = Option<Vec<String>>;

#[derive(Clone, Copy, PartialEq)]
enum ReadExtent {
    Whole,
    /// Only the presence, size or keys of the value are used.
    Shape,
}

#[derive(Default)]
struct ReadCollector {
    reads: Vec<VariableRead>,
    /// The names that enclosing macros bind, outermost first, with what each stands for.
    locals: Vec<(String, NodePath)>,
    depth: u16,
}

impl ReadCollector {
    /// Visits a node whose value is used.
    fn read(&mut self, node: &mut IdedExpr, extent: ReadExtent) -> Result<NodePath, String> {
        let path = self.visit(node)?;
        self.record(path.clone(), extent);
        Ok(path)
    }

    fn record(&mut self, path: NodePath, extent: ReadExtent) {
        if let Some(path) = path {
            let whole = extent == ReadExtent::Whole;
            self.reads.push(VariableRead { path, whole });
        }
    }

    /// Visits a node and returns its path, which the caller extends or records.
    fn visit(&mut self, node: &mut IdedExpr) -> Result<NodePath, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "the expression nests more than {MAX_DEPTH} levels deep"
            ));
        }
        macros::expand_macro(node)?;
        let path = self.visit_expanded(&mut node.expr)?;
        self.depth -= 1;
        Ok(path)
    }

    fn visit_expanded(&mut self, expr: &mut Expr) -> Result<NodePath, String> {
        match expr {
            Expr::Ident(name) => return Ok(self.resolve(name)),
            Expr::Call(call) => return self.visit_call(call),
            Expr::Select(select) => {
                let path = extended(self.visit(&mut select.operand)?, &select.field);
                // The parser writes `has(a.b)` as a selection with `test` set.
                if !select.test {
                    return Ok(path);
                }
                self.record(path, ReadExtent::Shape);
            }
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension)?,
            Expr::List(list) => {
                for item in &mut list.elements {
                    self.read(item, ReadExtent::Whole)?;
                }
            }
            Expr::Map(table) => {
                for entry in &mut table.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else {
                        return Err("not a table".into());
                    };
                    self.read(&mut entry.key, ReadExtent::Whole)?;
                    self.read(&mut entry.value, ReadExtent::Whole)?;
                }
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("only JSON values can be built here".into());
            }
        }
        Ok(None)
    }

    /// A name is a local of the nearest macro that binds it, or a type such as `int`, or a variable.
    fn resolve(&self, name: &str) -> NodePath {
        if let Some((_, path)) = self.locals.iter().rfind(|(local, _)| local == name) {
            return path.clone();
        }
        if ENV.types().find_type(name).is_some() {
            return None;
        }
        Some(vec![name.into()])
    }

    fn visit_loop(&mut self, node: &mut ComprehensionExpr) -> Result<(), String> {
        let range = self.read(&mut node.iter_range, ReadExtent::Shape)?;
        node.iter_range = macros::call(macros::ORDERED, None, vec![take(&mut node.iter_range)]);
        let start = self.read(&mut node.accu_init, ReadExtent::Shape)?;

        let outer_locals = self.locals.len();
        let item = extended(range, EVERY_ITEM);
        self.locals.push((node.iter_var.clone(), item));
        self.locals.push((node.accu_var.clone(), start));
        self.read(&mut node.loop_cond, ReadExtent::Whole)?;
        self.read(&mut node.loop_step, ReadExtent::Whole)?;
        self.read(&mut node.result, ReadExtent::Whole)?;
        self.locals.truncate(outer_locals);
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<NodePath, String> {
        resolve_namespace(call);
        check_call(call)?;
        rewrite_negated_equality(call);

        // Indexing with a literal is one more step of a path.
        if matches!(&*call.func_name, op::INDEX | op::OPT_INDEX | op::OPT_SELECT)
            && let [operand, index] = &mut call.args[..]
            && let Expr::Literal(literal) = &index.expr
        {
            let step = match literal {
                LiteralValue::String(key) => key.inner(),
                _ => ONE_ITEM,
            };
            return Ok(extended(self.visit(operand)?, step));
        }

        let extent = match call.func_name.as_str() {
            "size" | "type" => ReadExtent::Shape,
            _ => ReadExtent::Whole,
        };
        if let Some(target) = &mut call.target {
            self.read(target, extent)?;
        }
        for argument in &mut call.args {
            self.read(argument, extent)?;
        }
        use_own_function(call);
        Ok(None)
    }
}

fn extended(path: NodePath, step: &str) -> NodePath {
    let mut path = path?;
    path.push(step.into());
    Some(path)
}

/// The parser takes `math.abs(x)` for a method of a variable `math`.
fn resolve_namespace(call: &mut CallExpr) {
    let Some(target) = &call.target else { return };
    let Expr::Ident(namespace) = &target.expr else {
        return;
    };
    let qualified = format!("{namespace}.{}", call.func_name);
    if ENV.function(&qualified).is_some() {
        call.func_name = qualified;
        call.target = None;
    }
}

/// Turns `!(a == b)` into `a != b`, so that it is as strict about types.
fn rewrite_negated_equality(call: &mut CallExpr) {
    if call.func_name == op::LOGICAL_NOT
        && let [operand] = &mut call.args[..]
        && let Expr::Call(inner) = &mut operand.expr
        && inner.func_name == op::EQUALS
    {
        *call = CallExpr {
            func_name: op::NOT_EQUALS.into(),
            ..take(inner)
        };
    }
}

/// Redirects a call to its `@…` replacement, if there is one. Those are all plain functions.
fn use_own_function(call: &mut CallExpr) {
    let has_replacement = match call.func_name.as_str() {
        // The library appends to a macro's accumulator in place, but only while it can recognise
        // its own loop step.
        op::ADD => !matches!(&call.args[0].expr, Expr::Ident(name) if name.starts_with('@')),
        op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO | op::NOT_EQUALS | "matches" => true,
        op::EQUALS | op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS => true,
        _ => false,
    };
    if has_replacement {
        if let Some(target) = call.target.take() {
            call.args.insert(0, *target);
        }
        call.func_name.insert(0, '@');
    }
}
