//! A user's Terraform or Pulumi program, read once and made safe to run.

mod cut;
mod download;
mod edit;
mod fetcher;
mod files;
mod go;
mod hcl;
mod literals;
mod outside;
mod provider_tests;
mod pulumi;
mod pulumi_dependencies;

mod reach;
mod subject;
mod targets;
mod terraform;
pub mod var_file;

pub use self::download::Download;
pub use self::edit::ResourceEdit;
pub use self::fetcher::{Fetcher, Offline};
pub use self::files::{Program, Programs};
pub use self::hcl::is_access_setting;
pub use self::provider_tests::ProviderTests;
pub use self::subject::Subject;
