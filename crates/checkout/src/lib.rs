//! Reads the acceptance tests in a Terraform provider's repository, and gives each as the steps of a suite's case.
//!
//! The reader knows Go and HashiCorp's testing library, and no provider. `go` evaluates a test's source, `library`
//! stands in for the packages that the source calls, and `case` turns what the test gives to the library into steps.
//!
//! `source_map` reads the provider's own source, to say which resource types a change reaches.

mod case;
mod checkout;
mod finder;
mod go;
mod impact;
mod library;
mod manner;
mod outline;
mod package;
mod source_map;
mod test;

pub use self::checkout::{Checkout, Request};
pub use self::impact::{ChangedFile, Impact};
pub use self::package::Package;
pub use self::source_map::SourceMap;
pub use self::test::{
    Case, NamedProgram, Reading, Step, Surroundings, Test, Unread, Update, Variable,
};
