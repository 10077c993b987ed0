//! Small helpers for building faults and their messages.

use crate::format::{Fault, FaultClass, Usage};

/// The most bytes of another program's text that a message quotes.
const LONGEST_EXCERPT: usize = 500;

/// A fault of the class `launch`, which `fail_on` can never turn into the target's failure.
pub fn launch_fault(message: impl Into<String>) -> Fault {
    Fault::new(FaultClass::Launch, message)
}

/// Records in `fault` what was spent before it arose.
pub fn with_usage(mut fault: Fault, usage: Option<Usage>) -> Fault {
    fault.usage = usage.map(Box::new);
    fault
}

/// The end of a text on one line, short enough for a message. It is cut between words, since redaction would not
/// recognise part of a secret.
pub fn excerpt(text: &str) -> String {
    let mut words = Vec::new();
    let mut length = 0;
    for word in text.split_whitespace().rev() {
        length += word.len() + 1;
        if length > LONGEST_EXCERPT {
            words.push("…");
            break;
        }
        words.push(word);
    }
    words.reverse();
    words.join(" ")
}
