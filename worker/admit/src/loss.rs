//! The ways in which a change can lose something, as the model is told them.

use std::fmt;

use agentloop_syntax::Fault;
use agentloop_text as text;

/// A model writes this in its reply to overrule a grammar that is older than its language.
pub const VALID_SYNTAX: &str = "SYNTAX IS VALID";

#[derive(Debug)]
pub enum Loss {
    Unseen,
    /// With the remark.
    StandIn(String),
    /// With the line at fault.
    Broken(Fault, String),
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unseen => formatter.write_str(
                "you have not seen all of it, so it cannot be replaced whole. Edit it, or read it \
                 first",
            ),
            Self::StandIn(remark) => write!(
                formatter,
                "{} stands in for code that would be lost. Write that code out, or make a smaller \
                 edit. If the code is meant to go, remove it with no new comment in its place; a \
                 later reply may add one",
                text::quoted(text::shorten(remark, 200))
            ),
            Self::Broken(fault, line) => {
                let Fault {
                    line: number, what, ..
                } = fault;
                write!(
                    formatter,
                    "it would no longer parse, at line {number} (`{line}`): {what}"
                )?;
                if fault.is_certain {
                    return Ok(());
                }
                write!(
                    formatter,
                    ". If this is valid syntax that is newer than the parser, send it again and \
                     write {VALID_SYNTAX} in the text of your reply"
                )
            }
        }
    }
}
