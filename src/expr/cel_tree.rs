//! One pass over a parsed expression: checks its calls, notes what it reads, and swaps in our operators.

use std::mem::take;

use cel::{
    IdedExpr,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, operators as op,
    },
};

use super::{Pattern, cel_functions::ENV};

pub const MAX_DEPTH: u16 = 48;

/// Steps of a path into a list: all items, or one chosen by position.
pub const EVERY_ITEM: &str = "[*]";
pub const ONE_ITEM: &str = "[n]";

/// A part of a variable that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableRead {
    /// The variable, then keys and list steps.
    pub path: Vec<String>,
    /// False where only its presence, size or keys are used.
    pub whole: bool,
}

type Path = Option<Vec<String>>;

/// Returns the reads, sorted.
pub fn prepare(tree: &mut IdedExpr) -> Result<Vec<VariableRead>, String> {
    let mut walk = Walk::default();
    walk.read(tree, true)?;
    walk.reads.sort();
    walk.reads.dedup();
    Ok(walk.reads)
}

#[derive(Default)]
struct Walk {
    reads: Vec<VariableRead>,
    /// Names that macros bind, with what they stand for.
    bound: Vec<(String, Path)>,
    depth: u16,
}

impl Walk {
    fn read(&mut self, node: &mut IdedExpr, whole: bool) -> Result<Path, String> {
        let path = self.path(node)?;
        self.reads
            .extend(path.clone().map(|path| VariableRead { path, whole }));
        Ok(path)
    }

    /// Walks a node, and gives the part of a variable that it is, if it is one.
    fn path(&mut self, node: &mut IdedExpr) -> Result<Path, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "the expression nests more than {MAX_DEPTH} levels deep"
            ));
        }
        expand_macro(node)?;
        let mut path = None;
        match &mut node.expr {
            Expr::Ident(name) => match self.bound.iter().rfind(|bound| bound.0 == *name) {
                Some(bound) => path = bound.1.clone(),
                None if ENV.types().find_type(name).is_some() => {}
                None => path = Some(vec![name.clone()]),
            },
            Expr::Select(select) => {
                path = below(self.path(&mut select.operand)?, &select.field);
                if select.test {
                    self.reads
                        .extend(path.take().map(|path| VariableRead { path, whole: false }));
                }
            }
            Expr::Call(call) => path = self.call(call)?,
            Expr::Comprehension(each) => self.comprehension(each)?,
            Expr::List(list) => list
                .elements
                .iter_mut()
                .try_for_each(|item| self.read(item, true).map(drop))?,
            Expr::Map(table) => {
                for entry in &mut table.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else {
                        return Err("not a table".into());
                    };
                    self.read(&mut entry.key, true)?;
                    self.read(&mut entry.value, true)?;
                }
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("only JSON values can be built here".into());
            }
        }
        self.depth -= 1;
        Ok(path)
    }

    fn comprehension(&mut self, each: &mut ComprehensionExpr) -> Result<(), String> {
        let range = self.read(&mut each.iter_range, false)?;
        each.iter_range = call("@ordered", None, vec![take(&mut each.iter_range)]);
        let start = self.read(&mut each.accu_init, false)?;
        self.bound
            .push((each.iter_var.clone(), below(range, EVERY_ITEM)));
        self.bound.push((each.accu_var.clone(), start));
        for part in [&mut each.loop_cond, &mut each.loop_step, &mut each.result] {
            self.read(part, true)?;
        }
        self.bound.truncate(self.bound.len() - 2);
        Ok(())
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Path, String> {
        if let Some(Expr::Ident(space)) = call.target.as_ref().map(|target| &target.expr)
            && let qualified = format!("{space}.{}", call.func_name)
            && ENV.function(&qualified).is_some()
        {
            (call.func_name, call.target) = (qualified, None);
        }
        check_call(call)?;
        // `!(a == b)` must be as strict about types as `a != b`.
        if let (
            op::LOGICAL_NOT,
            [
                IdedExpr {
                    expr: Expr::Call(inner),
                    ..
                },
            ],
        ) = (&*call.func_name, &mut call.args[..])
            && inner.func_name == op::EQUALS
        {
            *call = CallExpr {
                func_name: op::NOT_EQUALS.into(),
                ..take(inner)
            };
        }
        if let (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, [value, key]) =
            (&*call.func_name, &mut call.args[..])
        {
            match &key.expr {
                Expr::Literal(LiteralValue::String(key)) => {
                    return Ok(below(self.path(value)?, key.inner()));
                }
                Expr::Literal(_) => return Ok(below(self.path(value)?, ONE_ITEM)),
                _ => {}
            }
        }
        let whole = !matches!(&*call.func_name, "size" | "type");
        for argument in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
            self.read(argument, whole)?;
        }
        match &*call.func_name {
            // The library appends in place only while it can recognise its own loop step.
            op::ADD if matches!(&call.args[0].expr, Expr::Ident(name) if name.starts_with('@')) => {
            }
            op::ADD
            | op::SUBSTRACT
            | op::MULTIPLY
            | op::DIVIDE
            | op::MODULO
            | op::NOT_EQUALS
            | "matches" => {
                call.args
                    .splice(..0, call.target.take().map(|target| *target));
                call.func_name.insert(0, '@');
            }
            _ => {}
        }
        Ok(None)
    }
}

fn below(path: Path, step: &str) -> Path {
    path.map(|path| [path, vec![step.into()]].concat())
}

/// A misspelt function would otherwise fail every trial, and the target would get the blame.
fn check_call(call: &CallExpr) -> Result<(), String> {
    let name = &call.func_name;
    if name.starts_with('@')
        || name.ends_with('_') && !name.contains(char::is_alphanumeric)
        || name.starts_with("_[")
    {
        return Ok(());
    }
    let Some(function) = ENV.function(name) else {
        let instead = match name.as_str() {
            "len" | "length" | "count" => "; use `size`",
            "lower" | "toLowerCase" => "; use `lowerAscii`",
            "upper" | "toUpperCase" => "; use `upperAscii`",
            "includes" => "; use `contains` on a string, or `in` on a list",
            "strip" => "; use `trim`",
            "any" | "some" => "; use `exists`",
            "all" | "exists" | "exists_one" | "map" | "filter" | "sortBy" => {
                "; write `list.NAME(x, expression)`"
            }
            "abs" | "round" | "floor" | "ceil" => "; put `math.` before it",
            _ => "",
        };
        return Err(format!("there is no function `{name}`{instead}"));
    };
    let (method, count) = (
        call.target.is_some(),
        call.args.len() + usize::from(call.target.is_some()),
    );
    if !function
        .overloads()
        .any(|form| form.is_member_function() == method && form.arg_types().len() == count)
    {
        let form = if method {
            "as a method"
        } else {
            "as a plain function"
        };
        return Err(format!(
            "`{name}` cannot be called {form} with {} argument(s)",
            call.args.len()
        ));
    }
    match (name.as_str(), call.args.last().map(|last| &last.expr)) {
        ("matches" | "captures", Some(Expr::Literal(LiteralValue::String(source)))) => {
            Pattern::new(source).map(drop)
        }
        _ => Ok(()),
    }
}

/// The fast parser knows only the standard macros.
fn expand_macro(node: &mut IdedExpr) -> Result<(), String> {
    let Expr::Call(CallExpr {
        func_name,
        target: Some(target),
        args,
    }) = &mut node.expr
    else {
        return Ok(());
    };
    let space = if let Expr::Ident(space) = &target.expr {
        space.as_str()
    } else {
        ""
    };
    let variable = |name: &IdedExpr| match &name.expr {
        Expr::Ident(name) => Ok(name.clone()),
        _ => Err(format!(
            "the first argument of `{func_name}` must be a name"
        )),
    };
    *node = match (space, func_name.as_str(), &mut args[..]) {
        ("cel", "bind", [name, value, body]) => bind(variable(name)?, take(value), take(body)),
        ("math", "greatest" | "least", [_, ..]) => {
            let values = if args.len() == 1 {
                take(args)
            } else {
                vec![list(take(args))]
            };
            call(
                if func_name == "least" {
                    "math.@min"
                } else {
                    "math.@max"
                },
                None,
                values,
            )
        }
        (_, "sortBy", [name, key]) => {
            let keys = ComprehensionExpr {
                iter_range: ident("@items"),
                iter_var: variable(name)?,
                loop_step: call(op::ADD, None, vec![ident("@keys"), list(vec![take(key)])]),
                ..binding("@keys".into(), list(vec![]), ident("@keys"))
            };
            let keys = node_of(Expr::Comprehension(keys.into()));
            bind(
                "@items".into(),
                take(target),
                call("@sortByAssociatedKeys", Some(ident("@items")), vec![keys]),
            )
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// A loop over nothing, whose accumulator is the variable.
fn binding(name: String, value: IdedExpr, body: IdedExpr) -> ComprehensionExpr {
    ComprehensionExpr {
        iter_range: list(vec![]),
        iter_var: "@unused".into(),
        iter_var2: None,
        accu_var: name,
        accu_init: value,
        loop_cond: node_of(Expr::Literal(LiteralValue::Boolean(true.into()))),
        loop_step: list(vec![]),
        result: body,
    }
}

fn bind(name: String, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    node_of(Expr::Comprehension(binding(name, value, body).into()))
}

fn call(name: &str, target: Option<IdedExpr>, args: Vec<IdedExpr>) -> IdedExpr {
    node_of(Expr::Call(CallExpr {
        func_name: name.into(),
        target: target.map(Box::new),
        args,
    }))
}

fn list(items: Vec<IdedExpr>) -> IdedExpr {
    node_of(Expr::List(ListExpr::new(items)))
}

fn ident(name: &str) -> IdedExpr {
    node_of(Expr::Ident(name.into()))
}

fn node_of(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
