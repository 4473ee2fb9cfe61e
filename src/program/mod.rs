//! A user's Terraform or Pulumi program, read once and made safe to run.

mod conditions;
mod cut;
mod dependents;
mod download;
mod edit;
mod fetcher;
mod files;
mod hcl;
mod literals;
mod lock_file;
mod made_up;
mod outside;
mod pulumi;
mod pulumi_dependencies;
mod reach;
mod reference;
mod secret_flow;
mod secret_inputs;
mod secret_sources;
mod stray_files;
mod subject;
mod swap;
mod targets;
mod terraform;
pub mod var_file;

pub use self::download::Download;
pub use self::edit::ResourceEdit;
pub use self::fetcher::{Fetcher, Offline};
pub use self::files::{Program, Programs};
pub use self::hcl::is_access_setting;
pub use self::made_up::Maker;
pub use self::secret_flow::SecretArguments;
pub use self::secret_inputs::secret_texts;
pub use self::subject::Subject;
pub use self::swap::{Swap, is_wholly_made_up};
