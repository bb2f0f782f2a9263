//! What an agent is given. None of it changes during a lease.

use agentloop_admit::Admission;
use agentloop_journal::Records;
use agentloop_models::Models;
use agentloop_proto::v1::{Limits, Strategy};
use agentloop_rules::PathRules;
use agentloop_spec::Spec;

use crate::seams::Ledger;

#[derive(Clone, Copy)]
pub struct Brief<'a> {
    pub spec: &'a Spec,
    pub rules: &'a PathRules,
    /// With the root's lessons among its own.
    pub strategy: &'a Strategy,
    pub limits: Limits,
    pub models: &'a Models,
    /// Whether the model may run commands.
    pub has_shell: bool,
    /// Whether the job is taken up again if it is handed back.
    pub has_queue: bool,
    pub ledger: &'a dyn Ledger,
    pub records: &'a Records,
}

impl<'a> Brief<'a> {
    /// The limit on calls, less the one that is kept back for the second reader.
    pub(crate) fn calls_for_work(&self) -> u32 {
        let kept_back = u32::from(self.spec.review);
        self.limits.max_llm_calls.saturating_sub(kept_back)
    }

    pub(crate) fn admission(&self) -> Admission<'a> {
        Admission {
            spec: self.spec,
            rules: self.rules,
        }
    }
}
