//! Tokens and cost, added up.

use lab_agents::transcripts::facts::Counts;
use lab_protocol::usage::Totals;

/// All in whole numbers, so that a sum does not depend on the order of its terms.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Sum {
    tokens: [u64; 4],
    responses: u64,
    nanodollars: u64,
    pub unpriced: u64,
}

impl Sum {
    /// One response. `dollars` is `None` if its model has no price.
    pub fn of(counts: &Counts, turn: bool, dollars: Option<f64>) -> Self {
        Self {
            tokens: [
                counts.input,
                counts.cache_write,
                counts.cache_read,
                counts.output,
            ],
            responses: turn.into(),
            nanodollars: dollars.map_or(0, |dollars| (dollars * 1e9).round() as u64),
            unpriced: if dollars.is_none() {
                counts.tokens()
            } else {
                0
            },
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, u64::saturating_sub);
    }

    fn combine(&mut self, other: &Self, with: fn(u64, u64) -> u64) {
        *self = Self {
            tokens: std::array::from_fn(|kind| with(self.tokens[kind], other.tokens[kind])),
            responses: with(self.responses, other.responses),
            nanodollars: with(self.nanodollars, other.nanodollars),
            unpriced: with(self.unpriced, other.unpriced),
        };
    }

    pub fn totals(&self) -> Totals {
        let [input, cache_write, cache_read, output] = self.tokens;
        let priced_cost_usd = self.nanodollars as f64 / 1e9;
        let cost_usd = (self.unpriced == 0).then_some(priced_cost_usd);
        let (responses, unpriced_tokens) = (self.responses, self.unpriced);
        Totals {
            input,
            cache_write,
            cache_read,
            output,
            responses,
            cost_usd,
            priced_cost_usd,
            unpriced_tokens,
        }
    }
}
