//! What tokens cost. A model that is not listed has no price; it is never free.

use std::collections::BTreeMap;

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
        let rates = [
            Some(self.input),
            Some(self.output),
            self.cache_read,
            self.cache_write,
        ];
        rates
            .into_iter()
            .flatten()
            .chain(self.long_prompt.as_ref().map(|long| long.times))
            .all(|rate| (0.0..1e9).contains(&rate))
    }

    fn of(&self, tokens: Tokens) -> f64 {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        let long = self
            .long_prompt
            .as_ref()
            .filter(|long| tokens.all_input() > long.above_tokens);
        parts
            .iter()
            .map(|(count, rate)| *count as f64 * rate)
            .sum::<f64>()
            / 1e6
            * long.map_or(1.0, |long| long.times)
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
        let named = |(name, price): (String, Price)| {
            price
                .also
                .clone()
                .into_iter()
                .chain([name])
                .map(move |name| (name, price.clone()))
        };
        Self(
            built_in
                .into_iter()
                .chain(overrides)
                .flat_map(named)
                .collect(),
        )
    }

    pub fn cost(&self, model: &str, tokens: Tokens) -> Option<f64> {
        let undated = model
            .rsplit_once('-')
            .filter(|(_, date)| date.len() == 8 && date.parse::<u32>().is_ok());
        self.0
            .get(model)
            .or_else(|| self.0.get(undated?.0))
            .map(|price| price.of(tokens))
    }

    /// Stands in for a call until its reply comes, and for good if none does.
    pub fn typical_call(&self, model: &str) -> Option<f64> {
        self.cost(
            model,
            Tokens {
                input: 10_000,
                output: 2_000,
                ..Tokens::default()
            },
        )
    }

    /// More than the largest prompt and reply that a worker allows.
    pub fn dearest_call(&self, model: &str) -> Option<f64> {
        self.cost(
            model,
            Tokens {
                cache_write: 250_000,
                output: 32_000,
                ..Tokens::default()
            },
        )
    }

    pub fn how_to_set(model: &str, settings: &std::path::Path) -> String {
        format!(
            "a cost cap is set, but the price of {model} is unknown. In {}, under [prices.{model}], \
             set input and output in dollars per million tokens",
            settings.display(),
            model = text::quoted(model)
        )
    }
}

#[cfg(test)]
mod tests {
    use agentloop_report::summary::round_dollars;

    use super::*;

    #[test]
    fn each_class_of_token_has_its_own_rate() {
        let cost = |model, tokens| Prices::default().cost(model, tokens).map(round_dollars);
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
    }
}
