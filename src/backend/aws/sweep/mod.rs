//! How a sweep finds and deletes the objects of an AWS account, by their journals or by their tag.

mod account;
mod find;

pub(super) use self::account::SweptAccount;
pub use self::account::{sweep_of_account, sweep_of_tag};
pub(super) use self::find::objects;
