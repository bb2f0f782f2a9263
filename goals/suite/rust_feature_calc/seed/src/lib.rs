mod token;

use token::Token::{Number, Operator};

pub fn eval(text: &str) -> Option<i64> {
    let tokens = token::tokens(text)?;
    let (&Number(mut total), rest) = tokens.split_first()? else {
        return None;
    };
    for pair in rest.chunks(2) {
        total = match *pair {
            [Operator('+'), Number(n)] => total.checked_add(n)?,
            [Operator('-'), Number(n)] => total.checked_sub(n)?,
            _ => return None,
        };
    }
    Some(total)
}
