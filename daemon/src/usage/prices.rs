//! What tokens cost. Cost is worked out when asked for and never stored, so a corrected price reaches
//! all of history.

use std::collections::BTreeMap;
use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::sync::LazyLock;

use lab_agents::transcripts::facts::{Counts, Model, Rebuilt, timestamp};
use lab_protocol::usage::Rebuild;
use lab_protocol::{Cause, Error, Result};
use regex::Regex;
use serde::Deserialize;

use super::sum::Sum;

const US_ONLY: f64 = 1.1;
const WEB_SEARCH: f64 = 0.01;
const CACHE_WRITE: f64 = 1.25;
const CACHE_WRITE_1H: f64 = 2.0;

#[derive(Debug, Default, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    as_of: Option<toml::Value>,
    models: BTreeMap<String, Price>,
}

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Amount,
    cache_read: Amount,
    output: Amount,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
    /// The factor for fast mode, which without one is unpriced.
    fast: Option<Amount>,
    /// The factor for an id that names one of Bedrock's regions.
    regional: Option<Amount>,
    long_context: Option<LongContext>,
}

/// Factors for the whole of a request whose prompt has more than `above` tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongContext {
    above: u64,
    prompt: Amount,
    output: Amount,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (0.0..=1e6)
            .contains(&number)
            .then_some(Self(number))
            .ok_or("a price is from 0 to 1000000")
    }
}

impl Prices {
    /// The built-in prices, under those of `prices.toml` in `home`.
    pub fn load(home: &Path) -> Result<Self> {
        static BUILT_IN: LazyLock<Prices> = LazyLock::new(|| {
            toml::from_str(include_str!("prices.toml")).expect("valid built-in prices")
        });
        let mut prices = BUILT_IN.clone();
        let path = home.join("prices.toml");
        let text = match lab_base::text::read_settings(&path) {
            Err(error) if error.kind() == NotFound => return Ok(prices),
            text => text.at("read", &path)?,
        };
        let own: Self = toml::from_str(&text).map_err(|error| {
            Error::invalid(format!("cannot read {}: {}", path.display(), error.to_string().trim_end()))
                .hint("under [models], write: \"my-model\" = { input = 3.0, cache_read = 0.3, output = 15.0 }")
        })?;
        let own_date = own
            .as_of
            .as_ref()
            .map_or(String::new(), |_| format!(" of {}", own.as_of()));
        prices.as_of = Some(format!("{}, and {}{own_date}", prices.as_of(), path.display()).into());
        prices.models.extend(
            own.models
                .into_iter()
                .map(|(name, price)| (name.to_lowercase(), price)),
        );
        Ok(prices)
    }

    pub fn as_of(&self) -> String {
        self.as_of
            .as_ref()
            .map(|date| date.as_str().map_or_else(|| date.to_string(), String::from))
            .unwrap_or_default()
    }

    pub fn tariff(&self, model: &Model) -> Tariff {
        let name = model.name.to_lowercase();
        let price = self
            .models
            .get(&name)
            .or_else(|| self.models.get(&bare(&name)));
        Tariff(price.and_then(|price| {
            let is_regional = ["us.", "eu.", "au.", "jp."].iter().any(|region| {
                name.rsplit('/')
                    .next()
                    .is_some_and(|id| id.starts_with(region))
            });
            let region = price
                .regional
                .filter(|_| is_regional)
                .map_or(1.0, |factor| factor.0);
            let fast = region * if model.fast { price.fast?.0 } else { 1.0 };
            Some((*price, if model.us_only { fast * US_ONLY } else { fast }))
        }))
    }
}

/// A model's id without what providers put around it. What is left must match whole: a new model
/// must not get the price of an old one whose name it begins with.
fn bare(name: &str) -> String {
    static AFFIXES: LazyLock<Regex> = LazyLock::new(|| {
        let suffix = r"(-[0-9]{8}|-[0-9]{4}-[0-9]{2}-[0-9]{2}|-latest)?(-v[0-9]+(:[0-9]+)?)?(@.*)?(\[1m\])?$";
        Regex::new(&format!(r"^(.*/)?([a-z-]+\.)*|{suffix}")).expect("a valid pattern")
    });
    let name = AFFIXES.replace_all(name, "");
    if name.starts_with("claude-") {
        name.replace('.', "-")
    } else {
        name.into_owned()
    }
}

/// One model's price and the factor on it, if it has a price.
#[derive(Debug, Clone, Copy)]
pub struct Tariff(Option<(Price, f64)>);

impl Tariff {
    pub fn charge(&self, counts: &Counts, turn: bool) -> Sum {
        Sum::of(counts, turn, self.dollars(counts, counts.prompt()))
    }

    /// `whole_prompt` is that of the request of which `counts` are a part.
    fn dollars(&self, counts: &Counts, whole_prompt: u64) -> Option<f64> {
        self.0.map(|(price, factor)| {
            let rate = |own: Option<Amount>, of_input: f64| {
                own.map_or(price.input.0 * of_input, |own| own.0)
            };
            let prompt = counts.input as f64 * price.input.0
                + (counts.cache_write - counts.cache_write_1h) as f64
                    * rate(price.cache_write, CACHE_WRITE)
                + counts.cache_write_1h as f64 * rate(price.cache_write_1h, CACHE_WRITE_1H)
                + counts.cache_read as f64 * price.cache_read.0;
            let output = counts.output as f64 * price.output.0;
            let tokens = match price.long_context.filter(|long| whole_prompt > long.above) {
                Some(long) => prompt * long.prompt.0 + output * long.output.0,
                None => prompt + output,
            };
            tokens * factor / 1e6 + counts.searches as f64 * WEB_SEARCH
        })
    }
}

/// Every stored model, with its tariff.
pub struct PriceList(BTreeMap<i64, (Model, Tariff)>);

impl PriceList {
    pub fn new(db: &crate::core::store::Connection, prices: &Prices) -> Result<Self> {
        let models = super::rows::models(db)?.into_iter();
        Ok(Self(
            models
                .map(|(id, model)| (id, (model.clone(), prices.tariff(&model))))
                .collect(),
        ))
    }

    pub fn model(&self, id: i64) -> &Model {
        &self.0[&id].0
    }

    pub fn name(&self, id: i64) -> &str {
        Some(&*self.model(id).name)
            .filter(|name| !name.is_empty())
            .unwrap_or("(unknown)")
    }

    /// The dollars for some of a response's tokens, at that response's rates. Unpriced tokens cost nothing here.
    pub fn dollars(&self, response: &super::rows::Stored, part: Counts) -> f64 {
        self.0[&response.model]
            .1
            .dollars(&part, response.counts.prompt())
            .unwrap_or(0.0)
    }

    /// The dollars for each token that a response did not read from the cache.
    pub fn fresh_rate(&self, response: &super::rows::Stored) -> f64 {
        let Counts {
            input,
            cache_write,
            cache_write_1h,
            ..
        } = response.counts;
        self.dollars(
            response,
            Counts {
                input,
                cache_write,
                cache_write_1h,
                ..Counts::default()
            },
        ) / (input + cache_write).max(1) as f64
    }

    pub fn rebuild(&self, response: &super::rows::Stored, session: &str) -> Option<Rebuild> {
        let Rebuilt { tokens, reason } = response.rebuilt?;
        let cost_usd = self
            .charge(response)
            .totals()
            .cost_usd
            .map(|_| tokens as f64 * self.fresh_rate(response));
        Some(Rebuild {
            session: session.into(),
            at: timestamp(response.at),
            tokens,
            reason,
            cost_usd,
        })
    }

    pub fn charge(&self, response: &super::rows::Stored) -> Sum {
        self.0[&response.model]
            .1
            .charge(&response.counts, response.turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(name: &str, fast: bool, us_only: bool, counts: Counts) -> Option<f64> {
        let prices = Prices::load(Path::new("no-such-folder")).unwrap();
        let model = Model {
            name: name.into(),
            fast,
            us_only,
            ..Model::default()
        };
        prices
            .tariff(&model)
            .charge(&counts, true)
            .totals()
            .cost_usd
    }

    #[test]
    fn each_kind_of_token_and_each_mode_has_its_price() {
        let counts = Counts {
            input: 1000,
            cache_write: 6000,
            cache_write_1h: 2000,
            cache_read: 10_000,
            output: 100,
            searches: 2,
        };
        // 0.005 + 0.025 + 0.02 + 0.005 + 0.0025 for tokens, and 0.02 for searches.
        assert_eq!(cost("claude-opus-5", false, false, counts), Some(0.0775));
        assert_eq!(cost("claude-opus-5", true, false, counts), Some(0.135));
        assert_eq!(cost("claude-opus-5", false, true, counts), Some(0.08325));
        assert_eq!(cost("claude-sonnet-5", true, false, counts), None);
    }

    #[test]
    fn a_long_prompt_reprices_the_whole_request() {
        let with = |input| Counts {
            input,
            cache_read: 90_000,
            output: 1000,
            ..Counts::default()
        };
        assert_eq!(
            cost("claude-haiku-5-5", false, false, with(10_000)),
            Some(0.0024)
        );
        assert_eq!(
            cost("claude-haiku-5-5", false, false, with(10_001)),
            Some(0.0120005)
        );
    }

    #[test]
    fn an_id_matches_whole_less_its_date_and_provider() {
        let million = Counts {
            input: 1_000_000,
            ..Counts::default()
        };
        for (name, price) in [
            ("claude-opus-4-20250514", Some(15.0)),
            ("claude-opus-4-5@20251101", Some(5.0)),
            ("us.anthropic.claude-haiku-4-5-20251001-v1:0", Some(1.1)),
            ("global.anthropic.claude-haiku-4-5-20251001-v1:0", Some(1.0)),
            ("claude-3-7-sonnet-20250219", Some(3.0)),
            ("anthropic/claude-sonnet-4.5", Some(3.0)),
            ("Claude-Opus-4-6[1m]", Some(5.0)),
            ("gpt-5.1-2025-11-13", Some(1.25)),
            ("claude-opus-4-9", None),
            ("claude-opus-5-turbo", None),
            ("", None),
        ] {
            assert_eq!(cost(name, false, false, million), price, "{name}");
        }
    }
}
