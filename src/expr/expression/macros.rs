//! Expands the macros of CEL's extensions, since the fast parser knows only the standard ones.

use std::mem::take;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue, operators},
};

/// The function that wraps the range of every loop.
pub const ORDERED: &str = "@ordered";
/// The loop variable of a loop over nothing.
const UNUSED: &str = "@unused";

/// Replaces the node if it is a call of `cel.bind`, `math.least`, `math.greatest`, `sortBy`, `optMap` or `optFlatMap`.
pub fn expand_macro(node: &mut IdedExpr) -> Result<(), String> {
    let Expr::Call(CallExpr {
        func_name,
        target: Some(target),
        args,
    }) = &mut node.expr
    else {
        return Ok(());
    };
    let namespace = match &target.expr {
        Expr::Ident(name) => name.as_str(),
        _ => "",
    };
    *node = match (namespace, func_name.as_str(), &mut args[..]) {
        ("cel", "bind", [name, value, body]) => {
            bind(variable_name(name, func_name)?, take(value), take(body))
        }
        ("math", "least", [_, ..]) => extreme("math.@min", take(args)),
        ("math", "greatest", [_, ..]) => extreme("math.@max", take(args)),
        (_, "sortBy", [name, key]) => {
            let variable = variable_name(name, func_name)?;
            sort_by(take(target), variable, take(key))
        }
        (_, "optMap", [name, value]) => {
            let present = call("optional.of", None, vec![take(value)]);
            flat_map(take(target), variable_name(name, func_name)?, present)
        }
        (_, "optFlatMap", [name, value]) => {
            flat_map(take(target), variable_name(name, func_name)?, take(value))
        }
        _ => return Ok(()),
    };
    Ok(())
}

fn variable_name(argument: &IdedExpr, macro_name: &str) -> Result<String, String> {
    match &argument.expr {
        Expr::Ident(name) => Ok(name.clone()),
        _ => Err(format!(
            "the first argument of `{macro_name}` must be a name"
        )),
    }
}

/// The library's minimum and maximum take one argument, so several are made into a list.
fn extreme(function: &str, mut args: Vec<IdedExpr>) -> IdedExpr {
    if args.len() > 1 {
        args = vec![list(args)];
    }
    call(function, None, args)
}

/// Builds `cel.bind(@items, items, @items.@sortByAssociatedKeys(@items.map(variable, key)))`.
fn sort_by(items: IdedExpr, variable: String, key: IdedExpr) -> IdedExpr {
    let append_key = call(operators::ADD, None, vec![ident("@keys"), list(vec![key])]);
    let keys = comprehension(ComprehensionExpr {
        iter_range: ident("@items"),
        iter_var: variable,
        loop_step: append_key,
        ..empty_loop("@keys".into(), list(vec![]), ident("@keys"))
    });
    let sorted = call("@sortByAssociatedKeys", Some(ident("@items")), vec![keys]);
    bind("@items".into(), items, sorted)
}

/// Builds `cel.bind(@o, optional, @o.hasValue() ? cel.bind(variable, @o.value(), body) : optional.none())`.
fn flat_map(optional: IdedExpr, variable: String, body: IdedExpr) -> IdedExpr {
    let branches = vec![
        call("hasValue", Some(ident("@o")), vec![]),
        bind(variable, call("value", Some(ident("@o")), vec![]), body),
        call("optional.none", None, vec![]),
    ];
    bind(
        "@o".into(),
        optional,
        call(operators::CONDITIONAL, None, branches),
    )
}

/// CEL has no node for a local variable. The accumulator of a loop over nothing serves as one.
fn bind(name: String, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    comprehension(empty_loop(name, value, body))
}

/// Whether a loop is what `bind` made: its accumulator is the local, and its result the body.
pub fn is_binding(node: &ComprehensionExpr) -> bool {
    node.iter_var == UNUSED
}

fn empty_loop(accumulator: String, start: IdedExpr, result: IdedExpr) -> ComprehensionExpr {
    ComprehensionExpr {
        iter_range: list(vec![]),
        iter_var: UNUSED.into(),
        iter_var2: None,
        accu_var: accumulator,
        accu_init: start,
        loop_cond: new_node(Expr::Literal(LiteralValue::Boolean(true.into()))),
        loop_step: list(vec![]),
        result,
    }
}

/// Builds a call of a function or, with a `target`, of a method.
pub fn call(name: &str, target: Option<IdedExpr>, args: Vec<IdedExpr>) -> IdedExpr {
    new_node(Expr::Call(CallExpr {
        func_name: name.into(),
        target: target.map(Box::new),
        args,
    }))
}

fn comprehension(comprehension: ComprehensionExpr) -> IdedExpr {
    new_node(Expr::Comprehension(comprehension.into()))
}

fn list(items: Vec<IdedExpr>) -> IdedExpr {
    new_node(Expr::List(ListExpr::new(items)))
}

fn ident(name: &str) -> IdedExpr {
    new_node(Expr::Ident(name.into()))
}

fn new_node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
