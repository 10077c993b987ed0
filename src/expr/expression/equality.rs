//! Finds the values that a condition asks some part of the evidence to equal.

use cel::{
    IdedExpr,
    common::ast::{self, LiteralValue, operators as op},
};
use serde_json::Value;

use super::{
    expr::{BoundScope, Expr},
    functions::EQUALS,
    macros::is_binding,
    tree::{children, reads_only},
};
use crate::expr::scope::Scope;

/// Our replacement for `!=`.
const NOT_EQUALS: &str = "@_!=_";

impl Expr {
    /// The values that it compares with `==` or `in` to a field, given as its parent's name and its own. A comparison
    /// counts only if the field is wanted to have that value, and if `case` is enough to compute the value.
    pub fn values_wanted_of(&self, field: [&str; 2], case: &Scope) -> Vec<Value> {
        let mut search = EqualitySearch {
            field,
            bound: BoundScope::new(case, self.variables()),
            known: self.variables_in(case),
            aliases: Vec::new(),
            values: Vec::new(),
        };
        search.visit(self.tree(), Wanted::True);
        search.values
    }

    /// Whether the expression is nothing but a path that ends in these names.
    pub fn is_path_to(&self, names: &[&str]) -> bool {
        ends_in(self.tree(), names)
    }
}

/// What a node has to be for the whole condition to hold.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    True,
    False,
}

struct EqualitySearch<'a> {
    field: [&'a str; 2],
    bound: BoundScope<'a>,
    known: Vec<&'a str>,
    /// The names that `cel.bind` has given to the field.
    aliases: Vec<String>,
    values: Vec<Value>,
}

impl EqualitySearch<'_> {
    fn visit(&mut self, node: &IdedExpr, wanted: Wanted) {
        if let ast::Expr::Call(call) = &node.expr {
            match (call.func_name.as_str(), &call.args[..], wanted) {
                (op::LOGICAL_NOT, [operand], Wanted::True) => {
                    return self.visit(operand, Wanted::False);
                }
                (op::LOGICAL_NOT, [operand], Wanted::False) => {
                    return self.visit(operand, Wanted::True);
                }
                (EQUALS, [left, right], Wanted::True)
                | (NOT_EQUALS, [left, right], Wanted::False) => {
                    self.values.extend(self.compared_value(left, right));
                    self.values.extend(self.compared_value(right, left));
                }
                (op::IN, [item, list], Wanted::True) => {
                    if let Some(Value::Array(items)) = self.compared_value(item, list) {
                        self.values.extend(items);
                    }
                }
                _ => {}
            }
        }
        if let ast::Expr::Comprehension(binding) = &node.expr
            && is_binding(binding)
            && self.is_field(&binding.accu_init)
        {
            self.aliases.push(binding.accu_var.clone());
            self.visit(&binding.result, wanted);
            self.aliases.pop();
            return;
        }
        for child in children(node) {
            self.visit(child, wanted);
        }
    }

    fn is_field(&self, node: &IdedExpr) -> bool {
        match &node.expr {
            ast::Expr::Ident(name) => self.aliases.contains(name),
            _ => ends_in(node, &self.field),
        }
    }

    /// The value of `other`, if `side` is the field.
    fn compared_value(&self, side: &IdedExpr, other: &IdedExpr) -> Option<Value> {
        if self.is_field(side) && reads_only(other, &self.known) {
            self.bound.peek(other)
        } else {
            None
        }
    }
}

pub(super) fn ends_in(node: &IdedExpr, names: &[&str]) -> bool {
    let Some((&last, before)) = names.split_last() else {
        return true;
    };
    match &node.expr {
        ast::Expr::Ident(name) => name == last && before.is_empty(),
        ast::Expr::Select(select) => {
            !select.test && select.field == last && ends_in(&select.operand, before)
        }
        ast::Expr::Call(call) => match (call.func_name.as_str(), &call.target, &call.args[..]) {
            (op::INDEX | op::OPT_INDEX | op::OPT_SELECT, _, [operand, key]) => {
                is_text(key, last) && ends_in(operand, before)
            }
            // These leave a number that is there as it is.
            ("int" | "uint" | "double" | "dyn", None, [operand]) => ends_in(operand, names),
            ("orValue" | "value", Some(optional), _) => ends_in(optional, names),
            _ => false,
        },
        _ => false,
    }
}

fn is_text(node: &IdedExpr, text: &str) -> bool {
    matches!(&node.expr, ast::Expr::Literal(LiteralValue::String(literal)) if literal.inner() == text)
}
