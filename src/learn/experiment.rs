//! Finds out by experiment what a resource's arguments follow: the provider refreshes the resource on responses in which
//! some members are marked, and the new state shows where the marks went.
//!
//! A *round* is one such refresh. Nothing is written to the cloud or to the stack's state.

use serde_json::Value;

use super::marks::{self, Member};
use crate::model::pooled_argument;
use crate::plugin::Refresher;
use crate::proxy::{PlayedRead, PluginRead};

/// The most rounds of one member each that a resource gets.
const MOST_SINGLE_ROUNDS: usize = 64;
/// A provider takes a second or two to start, so the rounds end once marks have cost this many of its processes.
const MOST_LOSSES: usize = 2;

pub struct Experiment {
    pub type_name: String,
    /// The paths of the attributes whose ties are wanted.
    pub arguments: Vec<String>,
    /// The refresh on the cloud's own responses.
    pub control: Round,
    pub rounds: Vec<Round>,
}

pub struct Round {
    pub reads: Vec<PlayedRead>,
    /// The attributes that the provider made of the responses.
    pub state: Value,
}

impl Experiment {
    /// Experiments on the resource that `request` refreshes. Returns `None` if the resource cannot be refreshed even
    /// with no mark.
    pub async fn run(refresher: &mut Refresher, request: &PluginRead) -> Option<Self> {
        let schema = refresher.schema(&request.type_name).ok()?;
        let refreshed = refresher.refresh(request, Vec::new()).await;
        if refreshed.state.is_null() {
            return None;
        }
        // What only the provider computes may change by itself, as a status does. An ARN never does.
        let mut arguments = schema.paths_set_in(&refreshed.state);
        for computed in ["arn", "tags_all"].map(String::from) {
            if !refreshed.state[&computed].is_null() && !arguments.contains(&computed) {
                arguments.push(computed);
            }
        }
        let mut experiment = Self {
            type_name: request.type_name.clone(),
            arguments,
            control: Round {
                reads: refreshed.forwarded,
                state: refreshed.state,
            },
            rounds: Vec::new(),
        };
        experiment.add_rounds(refresher, request).await;
        Some(experiment)
    }

    /// Marks all the texts and numbers in one round, and each other member in a round of its own. If the joint round
    /// makes the provider lose sight of a value, its members get rounds of their own too.
    async fn add_rounds(&mut self, refresher: &mut Refresher, request: &PluginRead) {
        let most_losses = refresher.losses + MOST_LOSSES;
        let candidates = marks::candidates(&self.control.reads, &self.control.state);
        let (mut alone, together): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|member| member.is_marked_alone);
        if !together.is_empty() {
            let round = self.round(refresher, request, &together).await;
            if self.loses_value(&round) {
                alone.extend(together);
            }
            self.rounds.push(round);
        }
        // A member that has a value is likelier to hold something that the program set.
        alone.sort_by_key(|member| member.is_unset);
        for member in alone.into_iter().take(MOST_SINGLE_ROUNDS) {
            if refresher.losses >= most_losses {
                break;
            }
            let round = self.round(refresher, request, &[member]).await;
            self.rounds.push(round);
        }
        self.rounds.retain(|round| !round.state.is_null());
    }

    async fn round(
        &self,
        refresher: &mut Refresher,
        request: &PluginRead,
        members: &[Member],
    ) -> Round {
        let reads = marks::marked(&self.control.reads, members);
        let state = refresher.refresh(request, reads.clone()).await.state;
        Round { reads, state }
    }

    /// Whether an argument that has a value in the control has none after this round.
    fn loses_value(&self, round: &Round) -> bool {
        self.arguments.iter().any(|argument| {
            pooled_argument(&round.state, argument).is_null()
                && !pooled_argument(&self.control.state, argument).is_null()
        })
    }
}
