//! Confines a child with Landlock, which Linux offers to any process with no privilege.

use std::collections::BTreeSet;
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope, make_bitflags, path_beneath_rules,
};
use tokio::process::Command;

/// An older kernel enforces as many of these rights as it knows.
const NEWEST: ABI = ABI::V9;
/// Before this, which came with Linux 6.2, a confined process could still truncate any file.
const OLDEST_WHOLE: ABI = ABI::V3;

pub(super) struct Rules<'a> {
    pub readable: &'a BTreeSet<PathBuf>,
    pub runnable: &'a BTreeSet<PathBuf>,
    pub writable: &'a BTreeSet<PathBuf>,
    pub may_signal_outside: bool,
}

pub(super) fn is_enforced() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset
        .handle_access(AccessFs::from_all(OLDEST_WHOLE))
        .is_ok()
}

/// Makes the command's process restrict itself to `rules`.
pub(super) fn impose(rules: Rules<'_>, command: &mut Command) -> io::Result<()> {
    restrict_at_start(ruleset(&rules).map_err(io::Error::other)?, command);
    Ok(())
}

/// Makes the command's process unable to open a TCP connection to any other port than these. A kernel before 6.7 cannot
/// enforce that.
pub(super) fn allow_only_ports(
    ports: RangeInclusive<u16>,
    command: &mut Command,
) -> io::Result<()> {
    let rules = ports.map(|port| Ok(NetPort::new(port, AccessNet::ConnectTcp)));
    let ruleset = Ruleset::default()
        .handle_access(AccessNet::ConnectTcp)
        .and_then(Ruleset::create)
        .and_then(|ruleset| ruleset.add_rules(rules));
    restrict_at_start(ruleset.map_err(io::Error::other)?, command);
    Ok(())
}

/// Makes the command's process restrict itself between `fork` and `exec`.
fn restrict_at_start(ruleset: RulesetCreated, command: &mut Command) {
    let mut ruleset = Some(ruleset);
    let restrict = move || match ruleset.take().map(RulesetCreated::restrict_self) {
        Some(Ok(_)) => Ok(()),
        _ => Err(io::ErrorKind::PermissionDenied.into()),
    };
    // SAFETY: the closure allocates nothing, and calls only `prctl`, `landlock_restrict_self` and `close`, which are
    // async-signal-safe.
    unsafe { command.pre_exec(restrict) };
}

/// Builds the Landlock ruleset that allows only what `rules` lists. A path that does not exist is left out.
fn ruleset(rules: &Rules<'_>) -> Result<RulesetCreated, RulesetError> {
    let read = make_bitflags!(AccessFs::{ReadFile | ReadDir});
    // The harness also writes into a case's folder, and is not confined. So the child may not make a symlink or a
    // device there, which could redirect those writes outside the folder.
    let withheld = make_bitflags!(AccessFs::{Execute | MakeSym | MakeChar | MakeBlock});
    let mut scopes = Scope::from_all(NEWEST);
    if rules.may_signal_outside {
        scopes.remove(Scope::Signal);
    }
    Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(scopes)?
        .create()?
        .add_rules(path_beneath_rules(rules.readable, read))?
        .add_rules(path_beneath_rules(rules.runnable, read | AccessFs::Execute))?
        .add_rules(path_beneath_rules(
            rules.writable,
            AccessFs::from_all(NEWEST) & !withheld,
        ))
}
