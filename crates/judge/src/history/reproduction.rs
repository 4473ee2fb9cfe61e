//! What a report gives its reader, so that they can see a finding for themselves.

use serde::{Deserialize, Serialize};

/// The value of the variable `prefix` in a plain program.
pub const PLAIN_PREFIX: &str = "tf-repro";

/// The sources that a report quotes. They are left out if they may hold a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reproduction {
    /// The program, if it can be one text.
    pub program: Option<String>,
    /// A suite of this case alone. There is none if the case needs other files.
    pub suite: Option<String>,
    /// The case's steps as the engine can take them without stackquake. There are none if the case needs more than that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plain: Vec<PlainStep>,
    /// How the tests of the provider's checkout are written, if the program came from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manner: Option<TestManner>,
}

impl Reproduction {
    /// Every text that came from the user's program or suite.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        let plain = self.plain.iter().flat_map(PlainStep::sources);
        self.program.iter().chain(&self.suite).chain(plain)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlainStep {
    /// The whole program, with a value for every variable. It is `None` if the step before had the same.
    pub program: Option<String>,
    pub command: PlainCommand,
}

impl PlainStep {
    fn sources(&self) -> impl Iterator<Item = &String> {
        let address = match &self.command {
            PlainCommand::Import { address, .. } => Some(address),
            _ => None,
        };
        self.program.iter().chain(address)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlainCommand {
    Plan,
    Apply,
    Destroy,
    /// The resource is dropped from state, and imported again by the value that this attribute had.
    Import {
        address: String,
        attribute: String,
    },
}

/// What a new acceptance test takes over from the tests beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestManner {
    pub package: String,
    /// The imports that the rest needs, as they are written.
    pub imports: Vec<String>,
    /// The statements that declare what the fields need, such as a context.
    pub statements: Vec<String>,
    /// The function that runs a test, such as `resource.ParallelTest`, and its arguments before the test case.
    pub runner: String,
    pub arguments: Vec<String>,
    /// The names and values of the test case's fields that give it its provider.
    pub fields: Vec<(String, String)>,
}
