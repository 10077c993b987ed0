//! Turns what a process printed and how it ended into an `Answer`, or into words.

use super::faults::excerpt;
use crate::{
    format::Answer,
    sandbox::{ProcessOutput, Termination},
};

pub fn into_answer(output: ProcessOutput) -> Answer {
    let mut answer = Answer {
        stdout: lossy_text(output.stdout),
        stderr: lossy_text(output.stderr),
        ..Answer::default()
    };
    match output.termination {
        Termination::Exited(code) => answer.exit = Some(code),
        Termination::Signalled(signal) => answer.signal = Some(signal),
    }
    answer
}

/// Decodes `bytes`, replacing what is not UTF-8. Valid text is not copied.
pub fn lossy_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Says how a program ended, with the end of its stderr, such as `exited with 3: out of tokens`.
pub fn describe_exit(answer: &Answer) -> String {
    let ending = match answer.exit {
        Some(code) => format!("exited with {code}"),
        None => format!("was killed by signal {}", answer.signal.unwrap_or_default()),
    };
    let stderr = excerpt(&answer.stderr);
    if stderr.is_empty() {
        ending
    } else {
        format!("{ending}: {stderr}")
    }
}
