//! How long a command on a program is expected to take, from the program's text alone.

use super::files::Program;
use crate::model::Language;

/// The cost of starting the engine, as a number of resources whose work takes as long.
const TERRAFORM_START: u64 = 3;
const PULUMI_START: u64 = 15;

/// The cost of one Terraform command on a program with this many resource blocks.
pub fn terraform_command_cost(blocks: usize) -> u64 {
    TERRAFORM_START + blocks as u64
}

impl Program {
    /// The cost of one command. A Pulumi program's resources are not known until it runs, so only its start counts.
    pub fn command_cost(&self) -> u64 {
        match self.language {
            Language::Terraform => terraform_command_cost(self.resource_blocks(&[]).len()),
            Language::Pulumi => PULUMI_START,
        }
    }
}
