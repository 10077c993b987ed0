//! What a plan or a part of it would cost: launches, judge calls and dollars.

use serde::Serialize;

use crate::{
    history::LaunchPrice,
    ledger::EvaluationState,
    run::{JudgeCalls, Launches, forecast, forecast_judge_calls},
    text::{count, dollars},
};

#[derive(Clone, Copy, Default)]
pub struct PlanCost {
    pub launches: Launches,
    pub judge_calls: JudgeCalls,
    /// The most replies of a simulated user, retries aside.
    pub user_calls: usize,
    pub dollars: Option<Dollars>,
    /// Whether something live is in it whose price is not known.
    has_unpriced: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Dollars {
    expected: f64,
    most: f64,
    /// Whether it leaves something out, so that the real cost is higher.
    lower_bound: bool,
}

impl PlanCost {
    pub fn of(state: &EvaluationState, price: Option<LaunchPrice>) -> Self {
        let launches = forecast(state);
        let dollars = price.map(|price| {
            let (LaunchPrice::Earlier(each) | LaunchPrice::PromptOnly(each)) = price;
            Dollars {
                expected: each * launches.expected as f64,
                most: each * launches.most as f64,
                lower_bound: matches!(price, LaunchPrice::PromptOnly(_)),
            }
        });
        // One more call than it has turns asks whether it is done.
        let user = state.contract.user.as_ref();
        let user_calls_per_launch = user.map_or(0, |user| user.max_turns as usize + 1);
        Self {
            launches,
            user_calls: launches.most * user_calls_per_launch,
            judge_calls: forecast_judge_calls(state),
            dollars,
            has_unpriced: state.evaluation.live && dollars.is_none(),
        }
    }

    pub fn total(parts: &[Self]) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.launches.clean += part.launches.clean;
            total.launches.expected += part.launches.expected;
            total.launches.most += part.launches.most;
            total.judge_calls.expected += part.judge_calls.expected;
            total.judge_calls.most += part.judge_calls.most;
            total.user_calls += part.user_calls;
            total.has_unpriced |= part.has_unpriced;
            if let Some(dollars) = part.dollars {
                let sum = total.dollars.get_or_insert_default();
                sum.expected += dollars.expected;
                sum.most += dollars.most;
                sum.lower_bound |= dollars.lower_bound;
            }
        }
        if let Some(sum) = &mut total.dollars {
            sum.lower_bound |= total.has_unpriced;
        }
        total
    }

    pub fn describe(&self) -> String {
        let launches = count(self.launches.expected, "launch");
        let mut text = format!("{launches}, at most {}", self.launches.most);
        if self.judge_calls.most > 0 {
            let calls = count(self.judge_calls.expected, "judge call");
            text += &format!("; {calls}, at most {}", self.judge_calls.most);
        }
        if self.user_calls > 0 {
            text += &format!(
                "; at most {} of the simulated user",
                count(self.user_calls, "call")
            );
        }
        match self.dollars {
            Some(cost) if cost.lower_bound => {
                text + &format!("; more than {}", dollars(cost.expected))
            }
            Some(cost) => {
                text + &format!(
                    "; about {}, up to {}",
                    dollars(cost.expected),
                    dollars(cost.most)
                )
            }
            None => text,
        }
    }
}
