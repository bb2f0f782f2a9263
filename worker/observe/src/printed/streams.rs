//! Sorting lines by the prefix that a wrapper such as pnpm or turbo has put before them.

use std::collections::BTreeMap;

use crate::lines::Lines;
use crate::printed::builds::{Dotnet, Gradle, Maven};
use crate::printed::cargo::Cargo;
use crate::printed::ctest::Ctest;
use crate::printed::go::Go;
use crate::printed::javascript::{Jest, Mocha, Tap, Vitest};
use crate::printed::nextest::Nextest;
use crate::printed::python::{Pytest, Unittest};
use crate::printed::reader::Reader;
use crate::run::{Run, Runner};

const LONGEST_PREFIX: usize = 120;
const MOST_PREFIXES: usize = 2000;

pub struct Printed {
    lines: Lines,
    streams: Streams,
}

struct Streams {
    /// The runner that the command starts directly. Its lines have no prefix.
    named: Option<Runner>,
    bare: Stream,
    prefixed: BTreeMap<String, Stream>,
    /// Is tried on a new prefix, and becomes that prefix's if it knows the line.
    spare: Stream,
}

struct Stream(Vec<Box<dyn Reader>>);

impl Printed {
    pub fn new(named: Option<Runner>) -> Self {
        Self {
            lines: Lines::default(),
            streams: Streams {
                named,
                bare: Stream::new(named),
                prefixed: BTreeMap::new(),
                spare: Stream::new(None),
            },
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| self.streams.read(line));
    }

    /// Call it when the output has ended.
    pub fn take_runs(&mut self) -> Vec<Run> {
        self.lines.finish(|line| self.streams.read(line));
        let mut runs = self.streams.bare.take_runs("");
        for (prefix, stream) in &mut self.streams.prefixed {
            runs.extend(stream.take_runs(prefix));
        }
        runs
    }

    #[cfg(test)]
    pub fn runs_in(output: &str, named: Option<Runner>) -> Vec<Run> {
        let mut printed = Self::new(named);
        printed.push(output.as_bytes());
        printed.take_runs()
    }
}

impl Streams {
    fn read(&mut self, line: &str) {
        if line.contains('\x1b') {
            self.read_plain(&console::strip_ansi_codes(line));
        } else {
            self.read_plain(line);
        }
    }

    fn read_plain(&mut self, line: &str) {
        if self.named.is_some() || self.bare.is_inside_a_run() {
            self.bare.read(line);
            return;
        }
        let prefix = prefix_of(line);
        let rest = &line[prefix.len()..];
        if let Some(stream) = self.prefixed.get_mut(prefix) {
            stream.read(rest);
        } else if !self.bare.read(line)
            && !prefix.is_empty()
            && self.prefixed.len() < MOST_PREFIXES
            && self.spare.read(rest)
        {
            let stream = std::mem::replace(&mut self.spare, Stream::new(None));
            self.prefixed.insert(prefix.into(), stream);
        }
    }
}

/// Such as `packages/cart test: `, `cart:test: `, `[0] ` or `web-1  | `. Empty if there is none.
fn prefix_of(line: &str) -> &str {
    let start = &line[..line.floor_char_boundary(LONGEST_PREFIX)];
    let ends = [": ", "] ", "| "]
        .into_iter()
        .filter_map(|end| start.find(end));
    let Some(end) = ends.min() else {
        return "";
    };
    let is_short = start[..end].split_whitespace().count() <= 2;
    if is_short && !line.starts_with([' ', '\t']) {
        &line[..end + 2]
    } else {
        ""
    }
}

impl Stream {
    fn new(named: Option<Runner>) -> Self {
        let mut readers: Vec<Box<dyn Reader>> = Vec::new();
        let mut add = |runner, reader: Box<dyn Reader>| {
            if named.is_none_or(|named| named == runner) {
                readers.push(reader);
            }
        };
        let is_named = named.is_some();
        add(Runner::Cargo, Box::new(Nextest::new()));
        add(Runner::Cargo, Box::new(Cargo::new(is_named)));
        add(Runner::Ctest, Box::new(Ctest::new()));
        add(Runner::Go, Box::new(Go::new()));
        add(Runner::Unittest, Box::new(Unittest::new()));
        add(Runner::Pytest, Box::new(Pytest::new(is_named)));
        add(Runner::Jest, Box::new(Jest::new()));
        add(Runner::Vitest, Box::new(Vitest::new()));
        add(Runner::Mocha, Box::new(Mocha::new()));
        add(Runner::Node, Box::new(Tap::new(Runner::Node)));
        add(Runner::Tape, Box::new(Tap::new(Runner::Tape)));
        add(Runner::Dotnet, Box::new(Dotnet::new()));
        add(Runner::Maven, Box::new(Maven::new()));
        add(Runner::Gradle, Box::new(Gradle::new()));
        Self(readers)
    }

    fn is_inside_a_run(&self) -> bool {
        self.0.iter().any(|reader| reader.is_inside_a_run())
    }

    fn read(&mut self, line: &str) -> bool {
        if let Some(reader) = self.0.iter_mut().find(|reader| reader.is_inside_a_run()) {
            return reader.read(line);
        }
        let mut is_known = false;
        for reader in &mut self.0 {
            is_known |= reader.read(line);
        }
        is_known
    }

    fn take_runs(&mut self, prefix: &str) -> Vec<Run> {
        let mut runs: Vec<_> = self
            .0
            .iter_mut()
            .flat_map(|reader| reader.take_runs())
            .collect();
        for run in &mut runs {
            run.prefix = prefix.into();
        }
        runs
    }
}
