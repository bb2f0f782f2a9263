#[derive(Clone, Copy)]
pub enum Token {
    Number(i64),
    Operator(char),
}

/// Tokens are separated by white space.
pub fn tokens(text: &str) -> Option<Vec<Token>> {
    text.split_whitespace()
        .map(|word| match word {
            "+" | "-" => word.chars().next().map(Token::Operator),
            _ => word.parse().ok().map(Token::Number),
        })
        .collect()
}
