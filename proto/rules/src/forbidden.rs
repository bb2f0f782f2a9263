//! The reasons for refusing a change, as the model is told them.

use std::fmt;

use agentloop_text as text;

/// Why a file may not be changed. It reads as the end of a sentence about the file.
#[derive(Debug, PartialEq, Eq)]
pub enum Forbidden {
    Secret,
    Protected,
    NotWritable,
    ReadOnlyFolder(String),
    /// In a submodule, kept in LFS, under a filter of the user's own clone, or git-ignored.
    KeptElsewhere,
    /// Under this attribute.
    Filtered(String),
    OutsideEncoding,
    ChangesFilters,
    /// A `.gitattributes` would change the bytes of this file.
    Converts(String),
    Guarded(Guard),
    IsFolder,
    Link(String),
    UnderFile(String),
    OtherCase(String),
}

impl fmt::Display for Forbidden {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Secret => write!(
                formatter,
                "it is a secret file, which is never read or written"
            ),
            Self::Protected => write!(formatter, "the spec protects it"),
            Self::NotWritable => write!(formatter, "it is not among the spec's writable files"),
            Self::ReadOnlyFolder(name) => {
                write!(formatter, "{name}/ holds generated files and is read-only")
            }
            Self::KeptElsewhere => write!(
                formatter,
                "submodules, Git LFS files and files under a git filter are read-only, as are \
                 git-ignored files"
            ),
            Self::Filtered(attribute) => write!(
                formatter,
                ".gitattributes puts it under {attribute}, which only git itself can apply"
            ),
            Self::OutsideEncoding => write!(
                formatter,
                "it would have characters that its working-tree-encoding lacks"
            ),
            Self::ChangesFilters => write!(
                formatter,
                "only a person may change which files git filters"
            ),
            Self::Converts(file) => write!(
                formatter,
                "it would change the bytes of {file}, which must stay as they are"
            ),
            Self::Guarded(guard) => write!(
                formatter,
                "{guard}, and the spec does not name it as writable"
            ),
            Self::IsFolder => write!(formatter, "it is a folder"),
            Self::Link(link) => write!(formatter, "{link} is a link"),
            Self::UnderFile(file) => write!(formatter, "{file} is a file, not a folder"),
            Self::OtherCase(twin) => {
                write!(formatter, "it differs from {twin} only in letter case")
            }
        }
    }
}

/// How a file decides whether the checks pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Guard {
    Test,
    CheckScript,
    SteersRunner,
    ShadowsRunner,
    MakeTarget(String),
    /// A key in a manifest.
    Setting(String),
    UnreadableManifest(String),
}

impl fmt::Display for Guard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Test => write!(formatter, "it is one of the tests that judge the work"),
            Self::CheckScript => write!(formatter, "a check runs it"),
            Self::SteersRunner => write!(formatter, "it steers how the checks run"),
            Self::ShadowsRunner => {
                write!(
                    formatter,
                    "it would replace a module that the test runner imports or Python has"
                )
            }
            Self::MakeTarget(name) => {
                write!(
                    formatter,
                    "make would take {name} for its finished target and skip the check"
                )
            }
            Self::Setting(key) => {
                write!(
                    formatter,
                    "its setting {key} steers how the checks run",
                    key = text::quoted(key)
                )
            }
            Self::UnreadableManifest(why) => write!(formatter, "it would no longer parse ({why})"),
        }
    }
}
