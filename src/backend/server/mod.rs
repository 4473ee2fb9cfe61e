//! The real servers of targets. A case has a server to itself, and leaves it as it found it.

mod case;
mod cluster;
mod footprint;
mod guard;
mod link;
mod pool;
mod process;
mod running;
mod stand_ins;
mod started;

pub use self::case::with_servers;
pub use self::link::{Sightings, Stream};
pub use self::pool::{ServerLease, ServerPool, ports_of};
pub use self::process::programs_of;
pub use self::running::sweep_of_server;
