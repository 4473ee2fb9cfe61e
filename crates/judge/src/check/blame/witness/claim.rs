//! What a witness says, and the calls that it points to.
//!
//! A *claim* here is the sentence that says what the provider did wrong. Its "it" is the provider.

use crate::history::CallRecord;

pub struct Witness<'a> {
    /// The provider's mistake, with the values that show it.
    pub claim: String,
    pub calls: Vec<&'a CallRecord>,
    /// Whether the provider is at fault whatever the cloud had answered, so that no flaw in a response excuses it.
    pub stands_alone: bool,
}

impl<'a> Witness<'a> {
    pub fn new(claim: String, calls: impl IntoIterator<Item = &'a CallRecord>) -> Self {
        let mut witness = Self {
            claim,
            calls: Vec::new(),
            stands_alone: false,
        };
        witness.add(calls);
        witness
    }

    /// A witness that needs no response of the cloud.
    pub fn standing_alone(claim: &str) -> Self {
        Self {
            claim: claim.into(),
            calls: Vec::new(),
            stands_alone: true,
        }
    }

    /// Adds calls to the witness, which keeps each call once and in order.
    pub fn add(&mut self, calls: impl IntoIterator<Item = &'a CallRecord>) {
        self.calls.extend(calls);
        self.calls.sort_by_key(|call| call.id);
        self.calls.dedup_by_key(|call| call.id);
    }
}
