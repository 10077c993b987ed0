//! Equality, subsets and one-to-one matching of JSON values.

use std::collections::VecDeque;

use serde_json::{Number, Value};

/// The word for a value's type, with its article.
pub fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a table",
    }
}

/// Deep equality, in which `1` equals `1.0`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => match (whole(a), whole(b)) {
            (None, None) => a.as_f64() == b.as_f64(),
            (a, b) => a == b,
        },
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Large ids differ by less than a double can tell, so whole numbers are compared as integers.
fn whole(number: &Number) -> Option<i128> {
    number.as_i128().or_else(|| {
        number
            .as_f64()
            .filter(|x| x.fract() == 0.0 && x.abs() < 1e30)
            .map(|x| x as i128)
    })
}

/// Whether `part` is a recursive subset of `value`. Lists are unordered, and each item needs its own partner.
pub fn subset(value: &Value, part: &Value) -> bool {
    match (value, part) {
        (Value::Object(value), Value::Object(part)) => part
            .iter()
            .all(|(key, part)| value.get(key).is_some_and(|value| subset(value, part))),
        (Value::Array(items), Value::Array(parts)) => {
            let mut pairing = Pairing {
                owner: vec![None; items.len()],
                fits: |p, i| subset(&items[i], &parts[p]),
            };
            parts.len() <= items.len() && (0..parts.len()).all(|part| pairing.place(part))
        }
        _ => same(value, part),
    }
}

/// A largest one-to-one matching: for each of the `offered`, the one of the `wanted` that it serves.
/// Where not all can be served, the earlier of the `wanted` are, whatever the order of the `offered`.
pub fn pair_up(
    wanted: usize,
    offered: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> Vec<Option<usize>> {
    let mut pairing = Pairing {
        owner: vec![None; offered],
        fits,
    };
    for want in 0..wanted {
        pairing.place(want);
    }
    pairing.owner
}

struct Pairing<F> {
    owner: Vec<Option<usize>>,
    fits: F,
}

impl<F: Fn(usize, usize) -> bool> Pairing<F> {
    /// Searches breadth first for a chain of swaps that frees a partner for `new`.
    fn place(&mut self, new: usize) -> bool {
        let offers = 0..self.owner.len();
        // For each taken offer that was reached: who wants it, and the offer that they would give up.
        let mut reached = std::collections::HashMap::new();
        let mut queue = VecDeque::from([(new, None)]);
        while let Some((want, held)) = queue.pop_front() {
            if let Some(free) = offers
                .clone()
                .find(|&offer| self.owner[offer].is_none() && (self.fits)(want, offer))
            {
                self.owner[free] = Some(want);
                let mut given_up = held;
                while let Some(offer) = given_up {
                    let (taker, theirs) = reached[&offer];
                    self.owner[offer] = Some(taker);
                    given_up = theirs;
                }
                return true;
            }
            for offer in offers.clone() {
                if let Some(owner) = self.owner[offer]
                    && !reached.contains_key(&offer)
                    && (self.fits)(want, offer)
                {
                    reached.insert(offer, (want, held));
                    queue.push_back((owner, Some(offer)));
                }
            }
        }
        false
    }
}
