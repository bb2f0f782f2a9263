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
        numbers.extend(self.long_prompt.as_ref().map(|long| long.times));
        numbers.iter().all(|number| (0.0..1e9).contains(number))
    }

    fn of(&self, tokens: Tokens) -> f64 {
        let millionths = tokens.input as f64 * self.input
            + tokens.output as f64 * self.output
            + tokens.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + tokens.cache_write as f64 * self.cache_write.unwrap_or(self.input);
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

    pub fn cost(&self, model: &str, tokens: Tokens) -> Option<f64> {
        let price = self
            .0
            .get(model)
            .or_else(|| self.0.get(without_date(model)))?;
        Some(price.of(tokens))
    }

    /// Stands in for a call until its reply comes, and for good if none does.
    pub fn typical_call(&self, model: &str) -> Option<f64> {
        let tokens = Tokens {
            input: 10_000,
            output: 2_000,
            ..Tokens::default()
        };
        self.cost(model, tokens)
    }

    /// More than the largest prompt and reply that a worker allows.
    pub fn dearest_call(&self, model: &str) -> Option<f64> {
        let tokens = Tokens {
            cache_write: 250_000,
            output: 32_000,
            ..Tokens::default()
        };
        self.cost(model, tokens)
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
