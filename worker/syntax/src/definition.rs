//! One named thing in a file.

use std::ops::RangeInclusive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Also a method, a macro, or a test such as `it("…", …)`.
    Function,
    /// Also an interface, a trait or an `impl` block.
    Type,
    /// A module, a namespace, or a group of tests such as `describe("…", …)`.
    Group,
    /// A constant, a variable outside functions, or a field.
    Value,
}

/// Lines count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    /// The name of the definition around it, or of a Go method's receiver.
    pub owner: Option<String>,
    pub kind: Kind,
    /// With its decorators, attributes and the comments just above it.
    pub lines: RangeInclusive<usize>,
    /// From the line of its name to where its body opens.
    pub signature: RangeInclusive<usize>,
    /// The index of the definition around it, which always comes earlier.
    pub parent: Option<usize>,
    /// Whether its name or its attributes mark it as a test case.
    pub is_test: bool,
}

impl Definition {
    /// Such as `Class.method`.
    pub fn full_name(&self) -> String {
        match &self.owner {
            Some(owner) => format!("{owner}.{}", self.name),
            None => self.name.clone(),
        }
    }
}
