//! The English phrases and the symbols that wording edits look for, each with what is put in its place.
//!
//! The phrases of a table are tried in order, so where one begins another, the longer must come first.

/// A phrase or a symbol, and its replacements.
pub struct Rewording {
    pub phrase: &'static str,
    /// The replacement that changes the meaning outright.
    pub opposite: &'static str,
    /// A replacement that only weakens a rule or moves its boundary.
    pub slighter: Option<&'static str>,
    pub followed_by: FollowedBy,
}

/// What has to follow a phrase for it to count, since "see below" and "over time" compare nothing.
#[derive(Clone, Copy)]
pub enum FollowedBy {
    Anything,
    /// A determiner, inline code or a number.
    Noun,
    Number,
}

const fn turn(phrase: &'static str, opposite: &'static str) -> Rewording {
    Rewording {
        phrase,
        opposite,
        slighter: None,
        followed_by: FollowedBy::Anything,
    }
}

impl Rewording {
    const fn or_shift(mut self, slighter: &'static str) -> Self {
        self.slighter = Some(slighter);
        self
    }

    const fn only_before(mut self, followed_by: FollowedBy) -> Self {
        self.followed_by = followed_by;
        self
    }
}

/// Words that say whether something has to be done.
pub const INSTRUCTIONS: &[Rewording] = &[
    turn("must not", "must").or_shift("need not"),
    turn("mustn't", "must").or_shift("need not"),
    turn("must never", "must always").or_shift("should rarely"),
    turn("must always", "must never").or_shift("may"),
    turn("must", "must not").or_shift("may"),
    turn("shall not", "shall").or_shift("need not"),
    turn("shall", "shall not").or_shift("may"),
    turn("should not", "should"),
    turn("shouldn't", "should"),
    turn("should never", "should always").or_shift("should rarely"),
    turn("should always", "should never").or_shift("may"),
    turn("should", "should not"),
    turn("always", "never").or_shift("sometimes"),
    turn("never", "always").or_shift("rarely"),
    turn("do not", "do"),
    turn("don't", "do"),
    turn("may not", "may"),
    turn("cannot", "can"),
    turn("can't", "can"),
];

/// Comparisons in words.
pub const COMPARISONS: &[Rewording] = &[
    turn("less than or equal to", "greater than").or_shift("less than"),
    turn("greater than or equal to", "less than").or_shift("greater than"),
    turn("at or below", "above").or_shift("below"),
    turn("at or under", "over").or_shift("under"),
    turn("at or above", "below").or_shift("above"),
    turn("at or over", "under").or_shift("over"),
    turn("at most", "more than").or_shift("less than"),
    turn("at least", "less than").or_shift("more than"),
    turn("no more than", "more than").or_shift("less than"),
    turn("no less than", "less than").or_shift("more than"),
    turn("no fewer than", "fewer than").or_shift("more than"),
    turn("more than", "less than").or_shift("at least"),
    turn("greater than", "less than").or_shift("at least"),
    turn("less than", "more than").or_shift("at most"),
    turn("fewer than", "more than").or_shift("at most"),
    turn("higher than", "lower than"),
    turn("lower than", "higher than"),
    turn("larger than", "smaller than"),
    turn("smaller than", "larger than"),
    turn("longer than", "shorter than"),
    turn("shorter than", "longer than"),
    turn("older than", "newer than"),
    turn("newer than", "older than"),
    turn("earlier than", "later than"),
    turn("later than", "earlier than"),
    turn("or more", "or less"),
    turn("or less", "or more"),
    turn("or fewer", "or more"),
    turn("before", "after"),
    turn("after", "before"),
    turn("exceeds", "is below").or_shift("is at least"),
    turn("above", "below")
        .or_shift("at or above")
        .only_before(FollowedBy::Noun),
    turn("below", "above")
        .or_shift("at or below")
        .only_before(FollowedBy::Noun),
    turn("over", "under")
        .or_shift("at least")
        .only_before(FollowedBy::Number),
    turn("under", "over")
        .or_shift("at most")
        .only_before(FollowedBy::Number),
    turn("up to", "over")
        .or_shift("under")
        .only_before(FollowedBy::Number),
    turn("within", "beyond").only_before(FollowedBy::Number),
];

/// Comparison operators of mathematics, programming languages and the shell.
pub const SYMBOLS: &[Rewording] = &[
    turn("<=", ">").or_shift("<"),
    turn(">=", "<").or_shift(">"),
    turn("≤", ">").or_shift("<"),
    turn("≥", "<").or_shift(">"),
    turn("===", "!=="),
    turn("!==", "==="),
    turn("==", "!="),
    turn("!=", "=="),
    turn("<", ">").or_shift("<="),
    turn(">", "<").or_shift(">="),
    turn("-le", "-gt").or_shift("-lt"),
    turn("-ge", "-lt").or_shift("-gt"),
    turn("-lt", "-gt").or_shift("-le"),
    turn("-gt", "-lt").or_shift("-ge"),
    turn("-eq", "-ne"),
    turn("-ne", "-eq"),
];

/// Numbers in words, each with its double.
pub const DOUBLED: &[Rewording] = &[
    turn("two", "four"),
    turn("three", "six"),
    turn("four", "eight"),
    turn("five", "ten"),
    turn("six", "twelve"),
    turn("seven", "fourteen"),
    turn("eight", "sixteen"),
    turn("nine", "eighteen"),
    turn("ten", "twenty"),
];

/// The verbs that are taken for an order when they start a sentence, as alternatives of a regular expression.
pub const VERBS: &str = "accept|add|allow|answer|apologi[sz]e|append|apply|approve|ask|assume|attach|avoid|be|begin|call|\
    charge|check|choose|cite|classify|close|commit|confirm|convert|copy|create|decline|delete|deny|describe|\
    edit|emit|end|ensure|escalate|explain|finish|flag|follow|format|give|grant|greet|ignore|include|keep|label|\
    leave|list|log|make|mark|mention|notify|offer|omit|open|output|pick|prefer|print|provide|put|quote|read|\
    record|redact|refund|refuse|reject|remove|replace|reply|report|request|require|respond|retry|return|round|route|\
    run|save|say|search|send|set|show|sign|skip|sort|start|state|stop|suggest|summari[sz]e|tag|tell|test|thank|\
    translate|treat|update|use|validate|verify|wait|waive|warn|write";
