//! What tokens cost. A model that is not listed has no price; it is never free.

use std::collections::BTreeMap;
use std::path::Path;

use agentloop_proto::v1::Tokens;
use agentloop_text as text;
use serde::Deserialize;

/// Dollars per million tokens.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    /// Default: as `input`.
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    /// Default: twice `input`, as Anthropic charges.
    cache_write_1h: Option<f64>,
    long_prompt: Option<LongPrompt>,
    /// Other names of the model.
    #[serde(default)]
    also: Vec<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongPrompt {
    above_tokens: u64,
    times: f64,
}

impl Price {
    pub fn is_valid(&self) -> bool {
        let mut numbers = vec![self.input, self.output];
        numbers.extend(self.cache_read);
        numbers.extend(self.cache_write);
        numbers.extend(self.cache_write_1h);
        numbers.extend(self.long_prompt.as_ref().map(|long| long.times));
        numbers.iter().all(|number| (0.0..1e9).contains(number))
    }

    fn of(&self, tokens: Tokens, cache_write_1h: u64) -> f64 {
        let for_an_hour = cache_write_1h.min(tokens.cache_write);
        let millionths = tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + (tokens.cache_write - for_an_hour) as f64 * self.cache_write.unwrap_or(self.input)
            + for_an_hour as f64 * self.cache_write_1h.unwrap_or(2.0 * self.input);
        let dollars = millionths / 1e6;
        match &self.long_prompt {
            Some(long) if tokens.all_input() > long.above_tokens => dollars * long.times,
            _ => dollars,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Prices(BTreeMap<String, Price>);

impl Default for Prices {
    fn default() -> Self {
        Self::with(BTreeMap::new())
    }
}

impl Prices {
    /// The built-in prices, and these on top.
    pub fn with(overrides: BTreeMap<String, Price>) -> Self {
        let built_in: BTreeMap<String, Price> =
            toml::from_str(include_str!("prices.toml")).expect("prices.toml is valid");
        let mut by_name = BTreeMap::new();
        for (name, price) in built_in.into_iter().chain(overrides) {
            for other_name in &price.also {
                by_name.insert(other_name.clone(), price.clone());
            }
            by_name.insert(name, price);
        }
        Self(by_name)
    }

    fn of(&self, model: &str) -> Option<&Price> {
        let undated = || self.0.get(without_date(model));
        self.0.get(model).or_else(undated)
    }

    /// `cache_write_1h` is as in `Usage`.
    pub fn cost(&self, model: &str, tokens: Tokens, cache_write_1h: u64) -> Option<f64> {
        Some(self.of(model)?.of(tokens, cache_write_1h))
    }

    /// Stands in for a call until its reply comes, and for good if none does.
    pub fn typical_call(&self, model: &str) -> Option<f64> {
        let tokens = Tokens {
            input: 10_000,
            output: 2_000,
            ..Tokens::default()
        };
        self.cost(model, tokens, 0)
    }

    /// A call of this size, with all of its input at the highest rate.
    pub fn dearest_call(&self, model: &str, largest: Tokens) -> Option<f64> {
        let price = self.of(model)?;
        let written = Tokens {
            input: 0,
            cache_write: largest.input,
            ..largest
        };
        Some(price.of(written, 0).max(price.of(written, largest.input)))
    }

    pub fn how_to_set(model: &str, settings: &Path) -> String {
        let model = text::quoted(model);
        format!(
            "a cost cap is set, but the price of {model} is unknown. In {}, under \
             [prices.{model}], set input and output in dollars per million tokens",
            settings.display()
        )
    }
}

/// A model's name without an ending such as `-20261101`.
fn without_date(model: &str) -> &str {
    match model.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.parse::<u32>().is_ok() => name,
        _ => model,
    }
}

#[cfg(test)]
mod tests {
    use agentloop_report::summary::round_dollars;

    use super::*;

    #[test]
    fn each_class_of_token_has_its_own_rate() {
        let cost = |model, tokens| Prices::default().cost(model, tokens, 0).map(round_dollars);
        let tokens = Tokens {
            input: 1000,
            output: 200,
            cache_read: 50_000,
            cache_write: 2000,
        };
        assert_eq!(cost("claude-sonnet-5-6-20261101", tokens), Some(0.014));
        assert_eq!(
            cost(
                "haiku",
                Tokens {
                    input: 200_000,
                    ..Tokens::default()
                }
            ),
            Some(0.1)
        );
        assert_eq!(cost("claude-sonnet-5-5-turbo", tokens), None);
        let longer_cache = Prices::default().cost("sonnet", tokens, 1000);
        assert_eq!(longer_cache.map(round_dollars), Some(0.0155));
    }

    #[test]
    fn earlier_models_have_prices_too() {
        for (model, dollars) in [
            ("claude-sonnet-5", 0.04),
            ("claude-sonnet-4-6", 0.06),
            ("claude-opus-4-5-20251101", 0.1),
            ("claude-haiku-4-5-20251001", 0.02),
            ("claude-fable-5-1", 0.2),
        ] {
            let cost = Prices::default().typical_call(model);
            assert_eq!(cost.map(round_dollars), Some(dollars), "{model}");
        }
    }

    #[test]
    fn the_dearest_call_follows_the_workers_limits() {
        let largest = Tokens {
            input: 1_000_000,
            output: 100_000,
            ..Tokens::default()
        };
        assert_eq!(Prices::default().dearest_call("sonnet", largest), Some(5.0));
    }
}
