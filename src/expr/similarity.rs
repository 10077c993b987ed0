//! ROUGE-N and ROUGE-L as F1 scores, with no stemming.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::unicode::{casefold, normalize};

/// Runs of letters and digits, without case. Chinese and Japanese have no spaces, so there each character is a word.
pub fn words(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}]";
        Regex::new(&format!(r"{unspaced}|[\pL\pM\pN--{unspaced}]+")).expect("a valid pattern")
    });
    let plain = casefold(&normalize(text));
    let words = WORD.find_iter(&plain);
    words.map(|word| word.as_str().to_owned()).collect()
}

/// The overlap of the runs of `length` words.
pub fn rouge_n(answer: &[String], reference: &[String], length: usize) -> f64 {
    let mut unmatched: HashMap<&[String], usize> = HashMap::new();
    for run in reference.windows(length) {
        *unmatched.entry(run).or_default() += 1;
    }
    let mut shared = 0;
    for run in answer.windows(length) {
        if let Some(count @ 1..) = unmatched.get_mut(run) {
            *count -= 1;
            shared += 1;
        }
    }
    let total = answer.windows(length).len() + reference.windows(length).len();
    f1(shared, total)
}

/// The overlap by the longest common subsequence.
pub fn rouge_l(answer: &[String], reference: &[String]) -> f64 {
    // For each prefix of the reference, its longest subsequence in common with the answer so far.
    let mut lengths = vec![0; reference.len() + 1];
    for word in answer {
        let mut diagonal = 0;
        for (index, other) in reference.iter().enumerate() {
            let above = lengths[index + 1];
            lengths[index + 1] = if word == other {
                diagonal + 1
            } else {
                above.max(lengths[index])
            };
            diagonal = above;
        }
    }
    f1(lengths[reference.len()], answer.len() + reference.len())
}

/// `total` is the sum of the sizes of both sides.
fn f1(shared: usize, total: usize) -> f64 {
    2.0 * shared as f64 / total.max(1) as f64
}
