//! The real servers of targets. A case has a server to itself, and leaves it as it found it.

mod case;
mod cluster;
mod footprint;
mod link;
mod pool;
mod process;

pub use self::case::with_servers;
pub use self::link::Stream;
pub use self::pool::{ServerLease, ServerPool};
pub use self::process::programs_of;
