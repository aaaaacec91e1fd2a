//! The rules as Landlock grants, and seccomp for what Landlock does not cover.

use std::{collections::BTreeMap, fs, io, path::Path};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetStatus, Scope,
};
use rustix::{
    fs::{Mode, OFlags},
    thread::{CapabilitySet, CapabilitySets},
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Network;
use crate::paths::{Access, Rules};

/// Older kernels enforce the part of it that they know.
const WANTED: ABI = ABI::V6;
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// On x86-64 each call has a second number, with this bit set.
pub(super) const X32: i64 = 0x4000_0000;

/// Confines this process, which must have one thread, and whatever it starts.
pub(super) fn restrict(rules: &Rules, network: &Network) -> io::Result<()> {
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(WANTED));
    let ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::from_all(WANTED))?.create());
    let mut ruleset = ruleset.map_err(io::Error::other)?;
    for (path, _) in rules.iter() {
        grant(&mut ruleset, rules, path)?;
    }
    for device in DEVICES {
        allow(&mut ruleset, Path::new(device), AccessFs::from_file(WANTED))?;
    }
    // Landlock itself keeps a process from the environment, memory and files of any process outside its sandbox.
    allow(&mut ruleset, Path::new("/proc"), AccessFs::ReadFile | AccessFs::ReadDir)?;
    if ruleset.restrict_self().map_err(io::Error::other)?.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("this kernel has no Landlock"));
    }
    // With no new privileges, which Landlock has just set, root does not get these back by starting a program.
    if !rustix::thread::capabilities(None)?.permitted.is_empty() {
        let none = CapabilitySet::empty();
        rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    }
    filter_calls(network, true)
}

/// Landlock cannot take a right away further down, so a folder with something restricted inside is granted by parts.
fn grant(ruleset: &mut RulesetCreated, rules: &Rules, path: &Path) -> io::Result<()> {
    let rights = match rules.access(path) {
        Access::Hidden => return Ok(()),
        Access::Read => AccessFs::from_read(WANTED),
        Access::Write => AccessFs::from_all(WANTED) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
    };
    if !rules.narrows_within(path) {
        return allow(ruleset, path, rights);
    }
    allow(ruleset, path, AccessFs::ReadDir.into())?;
    fs::read_dir(path).into_iter().flatten().flatten().try_for_each(|entry| grant(ruleset, rules, &entry.path()))
}

/// A path that is missing, or is a link, grants nothing.
fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
        return Ok(());
    };
    let file = fs::File::from(file);
    let rights = match file.metadata()?.file_type() {
        kind if kind.is_symlink() => return Ok(()),
        kind if kind.is_dir() => rights,
        _ => rights & AccessFs::from_file(WANTED),
    };
    ruleset.add_rule(PathBeneath::new(file, rights)).map(drop).map_err(io::Error::other)
}

/// The socket families that a program may open.
fn families(network: &Network, shared_host: bool) -> &'static [i32] {
    match (network, shared_host) {
        (Network::Closed, true) => &[],
        // Local sockets lead to D-Bus, Docker and KeePassXC, and no mount hides an abstract one, such as X11's.
        (Network::Open, _) | (Network::Guarded(_), true) => &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK],
        (_, false) => &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK, libc::AF_UNIX],
    }
}

/// `shared_host` adds the calls that reach other processes' state when there are no namespaces.
pub(super) fn filter_calls(network: &Network, shared_host: bool) -> io::Result<()> {
    let program = filter(families(network, shared_host), shared_host).map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn filter(families: &[i32], shared_host: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument = |index, test, value: i32| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64);
    let other_family = families.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family));
    let other_family = other_family.collect::<Result<Vec<_>, _>>()?;
    let socket = if other_family.is_empty() { Vec::new() } else { vec![SeccompRule::new(other_family)?] };
    let mut refused = BTreeMap::from([(libc::SYS_socket, socket)]);
    if !families.contains(&libc::AF_UNIX) {
        // One end of a datagram pair can be aimed at any local socket.
        let of_kind = |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?]);
        refused.insert(libc::SYS_socketpair, vec![of_kind(libc::SOCK_DGRAM)?, of_kind(libc::SOCK_RAW)?]);
    }
    // A ring opens sockets without the call, and the user's key rings are not files.
    let mut always = vec![libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    if shared_host {
        // Before Linux 6.2 Landlock lets a program truncate any file by name.
        always.extend([libc::SYS_truncate, libc::SYS_shmat, libc::SYS_msgsnd, libc::SYS_msgrcv]);
        let with_flag = |index, flag: i32| {
            Ok(vec![SeccompRule::new(vec![argument(index, SeccompCmpOp::MaskedEq(flag as u64), flag)?])?])
        };
        // Each would connect past the launcher: a send with this flag, or a filter that answers in its place.
        for (call, index) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            refused.insert(call, with_flag(index, libc::MSG_FASTOPEN)?);
        }
        refused.insert(libc::SYS_seccomp, with_flag(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32)?);
    }
    refused.extend(always.into_iter().map(|call| (call, Vec::new())));
    if cfg!(target_arch = "x86_64") {
        refused.extend(refused.clone().into_keys().map(|call| (call | X32, Vec::new())));
    }
    let deny = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, deny, std::env::consts::ARCH.try_into()?)?.try_into()
}
