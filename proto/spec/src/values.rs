//! Values in a spec that are checked as they are read, so that an error can point at them.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use agentloop_text as text;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, value},
};

/// A whole number above zero.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Count(#[schemars(range(min = 1))] u32);

/// A number above zero.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Amount(#[schemars(extend("exclusiveMinimum" = 0))] f64);

impl Count {
    pub fn get(self) -> u32 {
        self.0
    }
}

impl Amount {
    pub fn get(self) -> f64 {
        self.0
    }

    pub fn as_seconds(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }
}

struct Positive {
    whole: bool,
}

impl Positive {
    fn description(&self) -> &'static str {
        if self.whole {
            "a whole number above 0"
        } else {
            "a number above 0"
        }
    }
}

impl de::Visitor<'_> for Positive {
    type Value = f64;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}, without quotes", self.description())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<f64, E> {
        if number <= 0.0 || (self.whole && number.fract() != 0.0) {
            return Err(E::custom(format!("{number} is not {}", self.description())));
        }
        // Anything larger means "no limit", and would overflow a clock.
        Ok(number.min(f64::from(i32::MAX)))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<f64, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<f64, E> {
        self.visit_f64(number as f64)
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input
            .deserialize_any(Positive { whole: true })
            .map(|number| Self(number as u32))
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Positive { whole: false }).map(Self)
    }
}

/// A program and its arguments. No shell reads them.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(inline)]
pub struct Argv(#[schemars(length(min = 1))] Vec<String>);

impl Argv {
    pub fn program(&self) -> &str {
        &self.0[0]
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Argv {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let quote = |word: &String| {
            if word.contains([' ', '\n']) {
                text::quoted(word)
            } else {
                word.clone()
            }
        };
        formatter.write_str(&self.0.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}

/// A command of `setup` or `fix`.
#[derive(Debug, Clone)]
pub struct Step {
    pub argv: Argv,
    pub timeout: Option<Amount>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TimedStep {
    argv: Argv,
    /// Seconds. Default: 900.
    timeout: Option<Amount>,
}

/// Reads a command, and shows how to write one that was given as a single string.
struct CommandVisitor {
    may_be_object: bool,
}

impl<'de> de::Visitor<'de> for CommandVisitor {
    type Value = Step;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(r#"a list of words, such as ["npm", "ci"]"#)
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Step, E> {
        let words: Vec<_> = line.split_whitespace().take(12).map(text::quoted).collect();
        let nesting = if self.may_be_object {
            ", inside the list of commands"
        } else {
            ""
        };
        Err(E::custom(format!(
            "a command is a list of words, since no shell reads it. Write [{}]{nesting}",
            words.join(", ")
        )))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Step, A::Error> {
        let words = Vec::<String>::deserialize(value::SeqAccessDeserializer::new(list))?;
        if words
            .first()
            .is_none_or(|program| program.trim().is_empty())
        {
            return Err(de::Error::custom(
                r#"a command starts with its program, such as ["npm", "test"]"#,
            ));
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err(de::Error::custom("a command cannot hold a NUL character"));
        }
        Ok(Step {
            argv: Argv(words),
            timeout: None,
        })
    }

    fn visit_map<A: de::MapAccess<'de>>(self, object: A) -> Result<Step, A::Error> {
        if !self.may_be_object {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        }
        let TimedStep { argv, timeout } =
            TimedStep::deserialize(value::MapAccessDeserializer::new(object))?;
        Ok(Step { argv, timeout })
    }
}

impl<'de> Deserialize<'de> for Argv {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let visitor = CommandVisitor {
            may_be_object: false,
        };
        Ok(input.deserialize_any(visitor)?.argv)
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(CommandVisitor {
            may_be_object: true,
        })
    }
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let plain = generator.subschema_for::<Argv>();
        let timed = generator.subschema_for::<TimedStep>();
        json_schema!({"anyOf": [plain, timed]})
    }
}
