//! Questions about the nodes of a prepared tree.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr, LiteralValue},
};

use super::functions::ENV;

pub fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Expr::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(table) => {
            let mut parts = Vec::new();
            for entry in &table.entries {
                if let EntryExpr::MapEntry(entry) = &entry.expr {
                    parts.extend([&entry.key, &entry.value]);
                }
            }
            parts
        }
        Expr::Comprehension(node) => vec![
            &node.iter_range,
            &node.accu_init,
            &node.loop_cond,
            &node.loop_step,
            &node.result,
        ],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

/// Whether every variable that the node reads, and does not bind itself, is one of `names`.
pub fn reads_only(node: &IdedExpr, names: &[&str]) -> bool {
    match &node.expr {
        Expr::Ident(name) => {
            names.contains(&name.as_str()) || ENV.types().find_type(name).is_some()
        }
        Expr::Comprehension(node) => {
            let inside = [names, &[&node.iter_var, &node.accu_var]].concat();
            reads_only(&node.iter_range, names)
                && reads_only(&node.accu_init, names)
                && reads_only(&node.loop_cond, &inside)
                && reads_only(&node.loop_step, &inside)
                && reads_only(&node.result, &inside)
        }
        _ => children(node)
            .into_iter()
            .all(|child| reads_only(child, names)),
    }
}

/// The string literals in and below the node.
pub fn strings(node: &IdedExpr) -> Vec<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => vec![text.inner()],
        _ => children(node).into_iter().flat_map(strings).collect(),
    }
}
