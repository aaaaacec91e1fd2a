//! The caps on a command's memory, processes and files.
//!
//! An unprivileged service has no control groups, and a limit on address space stops Go, Node and Java from starting.
//! So the launcher measures, which also lets it say which cap was hit.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    time::Duration,
};

use bytesize::ByteSize;
use domain::settings::Caps;
use rustix::process::{Pid, Resource};

use crate::child;

pub(super) const MEASURED_EVERY: Duration = Duration::from_millis(40);
const THREADS_PER_PROCESS: u64 = 32;

/// What the kernel can hold by itself, for this process and all that it starts.
pub(super) fn limit_self(caps: Caps) -> io::Result<()> {
    // Should the machine run out between two measurements, the command goes before the agent does.
    fs::write("/proc/self/oom_score_adj", "1000").ok();
    // The kernel counts all of the user's threads, of which there are no more than the machine has.
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let threads = load.split(['/', ' ']).nth(4).and_then(|count| count.parse::<u64>().ok());
    let threads = threads.map(|now| (Resource::Nproc, now + THREADS_PER_PROCESS * caps.processes as u64));
    child::limit([(Resource::Fsize, caps.file_size)].into_iter().chain(threads))
}

/// All that the launcher has started, directly or not.
#[derive(Default)]
pub(super) struct Descendants {
    /// Known to be others', so that a measurement reads only the command's own files.
    foreign: HashSet<i32>,
}

pub(super) struct Process {
    pub(super) pid: Pid,
    /// In bytes, with what it shares.
    resident: u64,
}

impl Descendants {
    pub(super) fn list(&mut self) -> Vec<Process> {
        let listed = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids: HashSet<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        self.foreign.retain(|pid| pids.contains(pid));
        let read: HashMap<_, _> = pids.difference(&self.foreign).filter_map(|&pid| Some((pid, stat(pid)?))).collect();
        let launcher = std::process::id() as i32;
        let mut own = Vec::new();
        for (&pid, &(_, resident)) in &read {
            let parent = |pid: &i32| Some(read.get(pid)?.0);
            let ancestors: Vec<_> = std::iter::successors(parent(&pid), parent).take(read.len()).collect();
            if ancestors.contains(&launcher) {
                own.extend(Pid::from_raw(pid).map(|pid| Process { pid, resident }));
            } else if pid != launcher && ancestors.last().is_some_and(|top| *top == 0 || self.foreign.contains(top)) {
                self.foreign.insert(pid);
            }
        }
        own
    }

    /// What the model is told, if a cap is exceeded now. `helpers` of the processes are the sandbox's own.
    pub(super) fn over(&mut self, caps: Caps, helpers: usize) -> Option<String> {
        let processes = self.list();
        if processes.len() > caps.processes + helpers {
            return Some(format!("Stopped: it ran more than {} processes (tools.exec.maxProcesses).", caps.processes));
        }
        // The exact figure is slow to get, and never the greater.
        let exceeds = |size: fn(&Process) -> u64| processes.iter().map(size).sum::<u64>() > caps.memory;
        (exceeds(|process| process.resident) && exceeds(|process| share_of(process).unwrap_or(process.resident)))
            .then(|| format!("Stopped: it used more than {} of memory (tools.exec.maxMemory).", ByteSize(caps.memory)))
    }
}

/// Its parent, and its resident bytes.
fn stat(pid: i32) -> Option<(i32, u64)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name in brackets may hold anything.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some((fields.get(1)?.parse().ok()?, fields.get(21)?.parse::<u64>().ok()? * rustix::param::page_size() as u64))
}

/// Its part of the memory that no file on a disk backs.
fn share_of(process: &Process) -> Option<u64> {
    let sizes = match fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)) {
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Some(0),
        read => read.ok()?,
    };
    let size = |name: &str| {
        let line = sizes.lines().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().next()?.parse::<u64>().ok()
    };
    Some((size("Pss_Anon:")? + size("Pss_Shmem:")?) << 10)
}
