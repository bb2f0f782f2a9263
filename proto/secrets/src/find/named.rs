//! Values that are given to a name such as `password` or `ApiKey`, in settings or in code.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::shape::{could_be_password, is_identifier, is_random, is_real_login, is_stand_in};

const LAST_WORDS: [&str; 11] = [
    "password",
    "passphrase",
    "passwd",
    "pass",
    "pwd",
    "secret",
    "token",
    "key_base",
    "key",
    "credentials",
    "credential",
];

/// Names that end like this are for secrets alone. A plain `key` or `token` is mostly none.
const SURE_ENDINGS: [&str; 14] = [
    "password",
    "passphrase",
    "passwd",
    "dbpass",
    "smtppass",
    "pwd",
    "secret",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "apitoken",
    "authtoken",
    "accesstoken",
];

/// The other fields of a connection string such as `Server=db;Password=…`.
const CONNECTION_FIELDS: [&str; 7] = [
    "server=",
    "host=",
    "source=",
    "database=",
    "user id=",
    "uid=",
    "username=",
];

/// What may stand between a name and its value.
const LINK: &str = r#"(?x-u) ^ (?:
      ["']? \]? (?: :[\ ]*[&\w]+[\ ] )? [\ \t]* (?: => | := | = | : )  # an assignment
    | ["'] [\ ]+ value=                                                # an XML attribute
    | ["'] (?: , | \)[\ ]or | \)[\ ]\|\| )                             # a variable's default
    | >                                                                # an XML element
  ) [\ \t]* (?: [br@]? \\? (?<quote> ["'`] ) )?"#;

const NEARBY_BYTES: usize = 100;
const LONGEST_VALUE: usize = 2000;
const SHORTEST_UNSURE_VALUE: usize = 20;

pub fn find(text: &str) -> Vec<Range<usize>> {
    static WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        // Spelt out, they are found several times faster than by ignoring case.
        let spellings = LAST_WORDS.iter().flat_map(|word| {
            let capitalised = word[..1].to_uppercase() + &word[1..];
            [word.to_string(), word.to_uppercase(), capitalised]
        });
        let mut builder = AhoCorasick::builder();
        let built = builder
            .match_kind(MatchKind::LeftmostFirst)
            .build(spellings);
        built.expect("a few words can be searched for")
    });
    let mut places: Vec<Range<usize>> = Vec::new();
    for word in WORDS.find_iter(text) {
        if places.last().is_none_or(|last| last.end <= word.start()) {
            places.extend(Assignment::after(text, word.end()).and_then(Assignment::secret));
        }
    }
    places
}

struct Assignment<'a> {
    text: &'a str,
    name: Range<usize>,
    quote: Option<char>,
    value_start: usize,
}

impl<'a> Assignment<'a> {
    fn after(text: &'a str, name_end: usize) -> Option<Self> {
        static LINKS: LazyLock<Regex> = LazyLock::new(|| Regex::new(LINK).expect("it is valid"));
        let rest = &text[name_end..];
        if !rest.starts_with(['"', '\'', ']', ' ', '\t', '=', ':', '>']) {
            return None;
        }
        let link = LINKS.captures(rest)?;
        let is_next_argument = link[0].contains([',', ')']) && link.name("quote").is_none();
        let is_comparison = rest[link[0].len()..].starts_with('=');
        if is_next_argument || is_comparison {
            return None;
        }
        let nearby = text.floor_char_boundary(name_end.saturating_sub(NEARBY_BYTES));
        let is_in_name = |character: char| character.is_alphanumeric() || "_-.".contains(character);
        let name_start = nearby + text[nearby..name_end].trim_end_matches(is_in_name).len();
        Some(Self {
            text,
            name: name_start..name_end,
            quote: link.name("quote").and_then(|it| it.as_str().chars().next()),
            value_start: name_end + link[0].len(),
        })
    }

    fn secret(self) -> Option<Range<usize>> {
        let mut name = self.text[self.name.clone()].to_lowercase();
        name.retain(char::is_alphanumeric);
        let is_sure = SURE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_login = is_sure && self.is_in_connection_string();
        let value = self.value(is_login);
        let is_secret = if is_login {
            is_real_login(value)
        } else if is_sure {
            could_be_password(value) && !self.is_code(value)
        } else {
            let is_long = value.len() >= SHORTEST_UNSURE_VALUE;
            is_long && is_random(value) && !is_stand_in(value) && !name.contains("public")
        };
        is_secret.then(|| self.value_start..self.value_start + value.len())
    }

    fn rest(&self) -> &'a str {
        let end = self
            .text
            .floor_char_boundary(self.value_start + LONGEST_VALUE);
        &self.text[self.value_start..end]
    }

    fn value(&self, is_login: bool) -> &'a str {
        let is_in_query = self.text[..self.name.start].ends_with(['?', '&']);
        let ends_it = |character: char| match (character, self.quote) {
            ('\r' | '\n', _) => true,
            (_, Some(quote)) => character == quote,
            (';' | '"' | '\'' | '`' | '<' | '}' | '\\', None) => true,
            ('&', None) => is_in_query,
            (',', None) => !is_login,
            (_, None) => character.is_whitespace(),
        };
        let value = self.rest().split(ends_it).next().unwrap_or_default();
        // The closing quote of a string within a string has a backslash.
        value.trim_end_matches('\\')
    }

    fn is_in_connection_string(&self) -> bool {
        let text = self.text;
        let start = text.floor_char_boundary(self.name.start.saturating_sub(NEARBY_BYTES));
        let before = text[start..self.name.start].rsplit('\n').next();
        let before = before.unwrap_or_default().to_lowercase();
        let has_fields = CONNECTION_FIELDS.iter().any(|field| before.contains(field));
        has_fields && before.trim_end().ends_with(';') && text[self.name.end..].starts_with('=')
    }

    /// Without quotes, a value may be an expression or a type.
    fn is_code(&self, value: &str) -> bool {
        if self.quote.is_some() {
            return false;
        }
        let is_call_or_index = value.contains(['(', ')', '[', ']']);
        let operand = value.trim_start_matches(['&', '*', '!', '@', '$']);
        let operand = operand.trim_end_matches(['!', '?', ':']);
        let is_member = operand.contains(['.', ':']) || operand.contains("->");
        if is_random(value) {
            return is_member && value.len() < 2 * SHORTEST_UNSURE_VALUE;
        }
        let after = &self.rest()[value.len()..];
        let goes_on = after.starts_with([',', ';']);
        let is_wordy = |word: &&str| operand.to_lowercase().contains(word);
        let is_variable = is_identifier(operand)
            && (goes_on || operand.contains('_') || LAST_WORDS.iter().any(is_wordy))
            && !self.text[self.name.end..].starts_with('>');
        let is_marked_variable = is_identifier(operand) && !value.starts_with(operand);
        is_call_or_index || is_member || is_variable || is_marked_variable
    }
}
