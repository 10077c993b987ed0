//! What can be told of an expression before any trial, when only its case's variables have values.
//!
//! Each node is given the outcomes that some answer could lead to. A node that reads only the case is simply
//! evaluated. Any other may have any value, unless an operand that it needs has none. `&&`, `||` and `?:` do not need
//! all their operands, so they combine the outcomes as CEL does. That is what makes a guard work, however it is spelled:
//! in `!has(data.x) || text == data.x`, the left side settles the whole for a case without `x`.

use cel::{
    IdedExpr,
    common::ast::{self, CallExpr, operators as op},
};
use serde_json::Value;

use super::{
    errors::EvalError,
    expr::{BoundScope, Expr},
    macros::{ORDERED, is_binding},
    tree::{children, reads_only},
};
use crate::expr::{pattern::Pattern, scope::Scope};

/// The outcomes that an expression can have for one case.
#[derive(Clone, Debug)]
pub struct Foresight {
    /// A value that is no condition counts as both true and false.
    pub can_be_true: bool,
    pub can_be_false: bool,
    /// What in the case has ruled outcomes out, other than through a guard.
    pub flaw: Option<CaseFlaw>,
}

/// Of two flaws, the later kind counts: an expression that may have no value does not hold for every answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CaseFlaw {
    /// The case gives empty text to search for, which every answer has.
    EmptySearch,
    /// As `Unusable`, in the body of a loop over the answer. An answer with no items gets past it.
    UnusableInLoop,
    /// A part that reads only the case has no value, for this reason.
    Unusable(String),
}

impl Foresight {
    const OPEN: Self = Self {
        can_be_true: true,
        can_be_false: true,
        flaw: None,
    };

    fn settled(truth: bool) -> Self {
        Self {
            can_be_true: truth,
            can_be_false: !truth,
            flaw: None,
        }
    }

    fn unusable(why: String) -> Self {
        Self {
            can_be_true: false,
            can_be_false: false,
            flaw: Some(CaseFlaw::Unusable(why)),
        }
    }

    pub fn has_no_value(&self) -> bool {
        !self.can_be_true && !self.can_be_false
    }

    fn not(self) -> Self {
        Self {
            can_be_true: self.can_be_false,
            can_be_false: self.can_be_true,
            flaw: self.flaw,
        }
    }

    fn and(self, other: Self) -> Self {
        // A side that is never true decides alone, so the flaw is that side's. A guard has none.
        let flaw = match (self.can_be_true, other.can_be_true) {
            (false, true) => self.flaw,
            (true, false) => other.flaw,
            (false, false) if self.flaw.is_none() || other.flaw.is_none() => None,
            _ => self.flaw.max(other.flaw),
        };
        Self {
            can_be_true: self.can_be_true && other.can_be_true,
            can_be_false: self.can_be_false || other.can_be_false,
            flaw,
        }
    }

    fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    fn either(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true || other.can_be_true,
            can_be_false: self.can_be_false || other.can_be_false,
            flaw: self.flaw.max(other.flaw),
        }
    }
}

impl Expr {
    /// What the expression can come to, whatever values the variables that `case` lacks will have.
    pub fn foresee(&self, case: &Scope) -> Foresight {
        let known = self.variables_in(case);
        if known.is_empty() {
            return Foresight::OPEN;
        }
        Foreseer::new(self, case, known, Vec::new()).node(self.tree())
    }
}

struct Foreseer<'a> {
    expr: &'a Expr,
    case: &'a Scope<'a>,
    /// The variables and locals that have values, and that no enclosing loop hides.
    known: Vec<&'a str>,
    /// What each enclosing `cel.bind` has taken from the case, outermost first.
    locals: Vec<(&'a str, Value)>,
    bound: BoundScope<'a>,
}

impl<'a> Foreseer<'a> {
    fn new(
        expr: &'a Expr,
        case: &'a Scope<'a>,
        known: Vec<&'a str>,
        locals: Vec<(&'a str, Value)>,
    ) -> Self {
        let mut bound = BoundScope::new(case, expr.variables());
        for (name, value) in &locals {
            bound.add_local(name, value);
        }
        Self {
            expr,
            case,
            known,
            locals,
            bound,
        }
    }

    fn node(&self, node: &IdedExpr) -> Foresight {
        match self.value(node) {
            Some(Ok(Value::Bool(truth))) => return Foresight::settled(truth),
            Some(Err(EvalError::Failed(why))) => return Foresight::unusable(why),
            Some(_) => return Foresight::OPEN,
            None => {}
        }
        match &node.expr {
            ast::Expr::Call(call) => self.call(call, node),
            ast::Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            _ => self.needing_all(children(node)),
        }
    }

    /// The value of a node that reads only known variables. Of any other it is `None`.
    fn value(&self, node: &IdedExpr) -> Option<Result<Value, EvalError>> {
        if !reads_only(node, &self.known) {
            return None;
        }
        match self.bound.try_evaluate(node) {
            // A duration, for one, has no JSON form and is still a sound operand.
            Ok(value) => Some(Ok(value.unwrap_or_default())),
            Err(error) => Some(Err(error)),
        }
    }

    fn call(&self, call: &CallExpr, node: &IdedExpr) -> Foresight {
        match (call.func_name.as_str(), &call.args[..]) {
            (op::LOGICAL_NOT, [operand]) => self.node(operand).not(),
            (op::LOGICAL_AND, [left, right]) => self.node(left).and(self.node(right)),
            (op::LOGICAL_OR, [left, right]) => self.node(left).or(self.node(right)),
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let condition = self.node(condition);
                match (condition.can_be_true, condition.can_be_false) {
                    (true, true) => self.node(then).either(self.node(otherwise)),
                    (true, false) => self.node(then),
                    (false, true) => self.node(otherwise),
                    (false, false) => condition,
                }
            }
            // The fallback is not evaluated while the optional has a value.
            ("or" | "orValue", _) => self.needing_all(call.target.as_deref()),
            (function, arguments) => {
                let operands = self.needing_all(children(node));
                match arguments.last() {
                    Some(sought) if !operands.has_no_value() => self.search(function, sought),
                    _ => operands,
                }
            }
        }
    }

    /// A call of `function` on an answer. If that is a search, the case may give something that cannot be searched for.
    fn search(&self, function: &str, sought: &IdedExpr) -> Foresight {
        let is_test = matches!(
            function,
            "contains" | "startsWith" | "endsWith" | "@matches"
        );
        let takes_pattern = matches!(function, "@matches" | "captures");
        if !is_test && !takes_pattern {
            return Foresight::OPEN;
        }
        let Some(Ok(Value::String(text))) = self.value(sought) else {
            return Foresight::OPEN;
        };
        // An empty text that the expression itself gives, as a default for a missing key, is meant.
        if is_test && text.is_empty() && !has_literal_empty_text(sought) {
            return Foresight {
                flaw: Some(CaseFlaw::EmptySearch),
                ..Foresight::settled(true)
            };
        }
        if takes_pattern && let Err(why) = Pattern::new(&text) {
            return Foresight::unusable(why);
        }
        Foresight::OPEN
    }

    /// A loop has no value if its range has none, or if its body has none for any item.
    fn comprehension(&self, node: &ast::ComprehensionExpr) -> Foresight {
        let outside = self.needing_all([&node.iter_range, &node.accu_init]);
        if outside.has_no_value() {
            return outside;
        }
        let inside = self.inside(node);
        if is_binding(node) {
            return inside.node(&node.result);
        }
        let has_items = self.has_items(&node.iter_range);
        let body = inside.loop_body(node);
        match has_items {
            Some(true) if body.has_no_value() => body,
            None if body.has_no_value() => Foresight {
                flaw: Some(CaseFlaw::UnusableInLoop),
                ..body
            },
            _ => Foresight::OPEN,
        }
    }

    fn inside<'b>(&'b self, node: &'b ast::ComprehensionExpr) -> Foreseer<'b> {
        let mut known: Vec<&str> = self.known.clone();
        let mut locals: Vec<(&str, Value)> = self.locals.clone();
        known.retain(|&name| name != node.iter_var && name != node.accu_var);
        if is_binding(node)
            && reads_only(&node.accu_init, &self.known)
            && let Some(value) = self.bound.peek(&node.accu_init)
        {
            known.push(&node.accu_var);
            locals.push((&node.accu_var, value));
        }
        Foreseer::new(self.expr, self.case, known, locals)
    }

    /// What the author wrote in a loop. The macro has joined that to its accumulator, which is no guard.
    fn loop_body(&self, node: &ast::ComprehensionExpr) -> Foresight {
        let ast::Expr::Call(step) = &node.loop_step.expr else {
            return Foresight::OPEN;
        };
        match &step.args[..] {
            [_accumulator, body] => self.node(body),
            [filter, body, _accumulator] => match self.node(filter) {
                filter if filter.can_be_true => self.node(body),
                filter => filter,
            },
            _ => Foresight::OPEN,
        }
    }

    /// Whether a range has items, if the case is enough to tell.
    fn has_items(&self, range: &IdedExpr) -> Option<bool> {
        match (self.value(range), &range.expr) {
            (Some(Ok(Value::Array(items))), _) => Some(!items.is_empty()),
            (Some(Ok(Value::Object(entries))), _) => Some(!entries.is_empty()),
            (_, ast::Expr::Call(call)) if call.func_name == ORDERED => {
                self.has_items(&call.args[0])
            }
            // Nothing comes of filtering or mapping an empty list.
            (_, ast::Expr::Comprehension(inner))
                if !is_binding(inner) && self.has_items(&inner.iter_range) == Some(false) =>
            {
                Some(false)
            }
            _ => None,
        }
    }

    fn needing_all<'n>(&self, operands: impl IntoIterator<Item = &'n IdedExpr>) -> Foresight {
        operands
            .into_iter()
            .map(|operand| self.node(operand))
            .find(Foresight::has_no_value)
            .unwrap_or(Foresight::OPEN)
    }
}

fn has_literal_empty_text(node: &IdedExpr) -> bool {
    match &node.expr {
        ast::Expr::Literal(ast::LiteralValue::String(text)) => text.inner().is_empty(),
        _ => children(node).into_iter().any(has_literal_empty_text),
    }
}
