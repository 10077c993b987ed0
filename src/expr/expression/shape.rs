//! What kind of expression one is, read from its tree, so that spaces, brackets and the words in strings change nothing.

use cel::{
    IdedExpr,
    common::ast::{self, CallExpr, LiteralValue, operators as op},
};

use super::{equality::ends_in, expr::Expr, functions::EQUALS, tree::children};

impl Expr {
    /// Whether it is this variable and nothing more.
    pub fn is_variable(&self, name: &str) -> bool {
        matches!(&self.tree().expr, ast::Expr::Ident(variable) if variable == name)
    }

    /// Whether it is nothing but a path, such as `json.items[0]`.
    pub fn is_plain_path(&self) -> bool {
        is_path(self.tree())
    }

    /// Whether it tests for a key or has alternatives, and so may do without something that it reads.
    pub fn has_alternatives(&self) -> bool {
        any_node(self.tree(), &|node| match node {
            ast::Expr::Select(select) => select.test,
            ast::Expr::Call(call) if call.func_name == op::IN => {
                call.args.last().is_some_and(is_data)
            }
            ast::Expr::Call(call) => {
                matches!(
                    &*call.func_name,
                    op::LOGICAL_OR | op::CONDITIONAL | op::OPT_INDEX | op::OPT_SELECT
                ) && !is_part_of_loop(call)
            }
            _ => false,
        })
    }

    /// Whether it names `key` anywhere, or looks up a computed key in something called `table`.
    pub fn may_look_up(&self, table: &str, key: &str) -> bool {
        any_node(self.tree(), &|node| match node {
            ast::Expr::Select(select) => select.field == key,
            ast::Expr::Literal(LiteralValue::String(text)) => text.inner() == key,
            ast::Expr::Call(call) if matches!(&*call.func_name, op::INDEX | op::OPT_INDEX) => {
                matches!(&call.args[..], [operand, index]
                    if ends_in(operand, &[table]) && !matches!(index.expr, ast::Expr::Literal(_)))
            }
            _ => false,
        })
    }

    pub fn has_equality(&self) -> bool {
        any_node(
            self.tree(),
            &|node| matches!(node, ast::Expr::Call(call) if call.func_name == EQUALS),
        )
    }

    /// Whether it compares something with a list that is written out, or two lists as sets.
    pub fn compares_lists(&self) -> bool {
        any_node(self.tree(), &|node| {
            let ast::Expr::Call(call) = node else {
                return false;
            };
            let has_list = call
                .args
                .iter()
                .any(|side| matches!(side.expr, ast::Expr::List(_)));
            (call.func_name == EQUALS && has_list)
                || call.func_name == "subset"
                || call.func_name.starts_with("sets.")
        })
    }

    /// Whether it has an `all` loop, which is the one whose steps are joined by `&&`.
    pub fn has_all_loop(&self) -> bool {
        any_node(
            self.tree(),
            &|node| matches!(node, ast::Expr::Call(call) if call.func_name == op::LOGICAL_AND && is_part_of_loop(call)),
        )
    }
}

fn any_node(node: &IdedExpr, is_wanted: &impl Fn(&ast::Expr) -> bool) -> bool {
    is_wanted(&node.expr)
        || children(node)
            .into_iter()
            .any(|child| any_node(child, is_wanted))
}

fn is_path(node: &IdedExpr) -> bool {
    match &node.expr {
        ast::Expr::Ident(_) => true,
        ast::Expr::Select(select) => !select.test && is_path(&select.operand),
        ast::Expr::Call(call)
            if matches!(&*call.func_name, op::INDEX | op::OPT_INDEX | op::OPT_SELECT) =>
        {
            matches!(&call.args[..], [operand, index] if is_path(operand) && matches!(index.expr, ast::Expr::Literal(_)))
        }
        _ => false,
    }
}

fn is_data(node: &IdedExpr) -> bool {
    match &node.expr {
        ast::Expr::Ident(name) => name == "data",
        ast::Expr::Select(select) => is_data(&select.operand),
        _ => false,
    }
}

/// A macro such as `exists` expands to operators on an accumulator, whose name no author can write.
fn is_part_of_loop(call: &CallExpr) -> bool {
    call.args
        .iter()
        .any(|operand| matches!(&operand.expr, ast::Expr::Ident(name) if name.starts_with('@')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_follows_from_the_tree_and_not_from_the_text() {
        type Row = (
            fn(&Expr) -> bool,
            &'static [&'static str],
            &'static [&'static str],
        );
        let table: [Row; 6] = [
            (
                |expr| expr.is_variable("text"),
                &[" text", "(text)"],
                &["'text'", "steps[0].text"],
            ),
            (
                Expr::is_plain_path,
                &["json['a b'][0]", "(json . a)"],
                &["size(json)", "json[input]"],
            ),
            (
                Expr::has_alternatives,
                &[
                    "has (data.a)",
                    "'a'in data",
                    "data.?a.hasValue()",
                    "exit == 0 || data.a",
                ],
                &[
                    "text == data.a + '?'",
                    "data.a.exists(x, x == '||')",
                    "text in [data.a]",
                ],
            ),
            (
                Expr::has_equality,
                &["json.a == data.a"],
                &["text.contains('==')"],
            ),
            (
                Expr::compares_lists,
                &["([1]) == json", "sets.equivalent(json, data)"],
                &["text.contains('sets.')", "json[0] == 1"],
            ),
            (
                Expr::has_all_loop,
                &["json . all (x, x > 0)"],
                &["json.exists(x, x > 0 && text != '.all(')"],
            ),
        ];
        for (has_shape, with, without) in table {
            for source in with.iter().chain(without) {
                assert_eq!(
                    has_shape(&Expr::new(source).unwrap()),
                    with.contains(source),
                    "{source}"
                );
            }
        }
    }
}
