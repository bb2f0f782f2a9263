//! One opening tag, such as `<file:a path="x">`.

const ATTRIBUTES: [&str; 8] = [
    "path=",
    "lines=",
    "symbol=",
    "pattern=",
    "sensitive=",
    "from=",
    "to=",
    "timeout=",
];

pub struct Tag<'a> {
    pub name: &'a str,
    /// Empty, or a colon and a word.
    pub suffix: &'a str,
    /// The rest of its line.
    rest: &'a str,
}

impl<'a> Tag<'a> {
    /// The tag that starts a line, whatever its name.
    pub fn at(line: &'a str) -> Option<Self> {
        let inner = line.trim().strip_prefix('<')?;
        let (word, rest) = inner.split_at(inner.find([' ', '\t', '>', '/']).unwrap_or(inner.len()));
        let (name, suffix) = word.split_at(word.find(':').unwrap_or(word.len()));
        if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            Some(Self { name, suffix, rest })
        } else {
            None
        }
    }

    /// As in "<file> is the tag that I will use".
    pub fn is_mention(&self) -> bool {
        let needs_attribute = matches!(
            self.name,
            "file" | "edit" | "delete" | "move" | "read" | "search"
        );
        let is_unclosed_run = self.name == "run" && !self.rest.contains("</run");
        self.rest.starts_with("> ") && (needs_attribute || is_unclosed_run)
    }

    pub fn closer(&self) -> String {
        format!("</{}{}>", self.name, self.suffix)
    }

    pub fn closes_itself(&self) -> bool {
        self.rest.trim_end().ends_with("/>") && self.trailing().is_empty()
    }

    /// Nothing is escaped, so a value runs to the quote that is followed by another attribute or
    /// by the tag's end.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        let value = self.after_equals(name)?;
        let Some(quote @ ('"' | '\'')) = value.chars().next() else {
            let bare = value.split([' ', '>']).next()?;
            return Some(bare.trim_end_matches('/'));
        };
        let value = &value[1..];
        let quotes: Vec<usize> = value.match_indices(quote).map(|(at, _)| at).collect();
        let closing = quotes
            .iter()
            .find(|at| ends_value(name, &value[**at + 1..]));
        Some(&value[..*closing.or(quotes.first())?])
    }

    fn after_equals(&self, name: &str) -> Option<&'a str> {
        for (at, _) in self.rest.match_indices(name) {
            let follows_space = self.rest[..at].ends_with([' ', '\t']);
            if follows_space
                && let Some(value) = self.rest[at + name.len()..].trim_start().strip_prefix('=')
            {
                return Some(value.trim_start());
            }
        }
        None
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        self.attribute(name)
            .filter(|value| !value.is_empty())
            .map(String::from)
    }

    pub fn required(&self, name: &str) -> Result<String, String> {
        let tag = self.name;
        self.optional(name)
            .ok_or_else(|| format!("<{tag}> needs {name}, as in <{tag} {name}=\"...\">."))
    }

    /// What follows the tag on its own line.
    pub fn trailing(&self) -> &'a str {
        let mut open_quote = None;
        for (at, character) in self.rest.char_indices() {
            match (open_quote, character) {
                (None, '>') => return &self.rest[at + 1..],
                (None, '"' | '\'') => open_quote = Some(character),
                (Some(quote), _) if quote == character => open_quote = None,
                _ => {}
            }
        }
        ""
    }
}

/// Whether a quote that is followed by `after` is the one that ends the attribute `name`.
fn ends_value(name: &str, after: &str) -> bool {
    let next = after.trim_start();
    let starts_attribute =
        after.starts_with(' ') && ATTRIBUTES.iter().any(|key| next.starts_with(key));
    // A pattern may well hold a quote and a `>`.
    let ends_tag =
        next == ">" || next.starts_with("></") || next.starts_with('>') && name != "pattern";
    starts_attribute || ends_tag || matches!(next, "" | "/>")
}
