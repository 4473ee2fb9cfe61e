//! Google Cloud's API, as its discovery documents describe it. A call is named `google:SERVICE.VERSION.METHOD`, as in
//! `google:pubsub.v1.projects.topics.create`.

mod documents;
mod errors;
mod hosts;
mod interface;
pub mod long_running;
mod method;
mod operation;
mod shapes;
mod uploads;

pub use self::errors::named as error;
pub use self::hosts::is_its_host;
pub use self::interface::GoogleApi;
pub use self::method::Segment;
pub use self::operation::GoogleOperation;
pub use self::shapes::Typed;
