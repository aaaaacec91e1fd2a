//! System calls that the kernel hands to the launcher to answer (`seccomp_unotify(2)`).
#![expect(unsafe_code, reason = "no crate in use wraps these four calls")]

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
};

use super::kernel::X32;

/// Once it is closed, each trapped call fails.
pub(super) struct Trap(OwnedFd);

/// A call whose thread waits for the answer.
pub(super) struct Call {
    id: u64,
    pub(super) thread: u32,
    pub(super) number: i64,
    pub(super) arguments: [u64; 6],
}

pub(super) enum Answer {
    Return(i64),
    /// The kernel makes the call as usual. Another thread may have changed by then what its arguments point to.
    Proceed,
}

impl Trap {
    /// Traps these calls of this thread and of all that it starts from now on. The threads that exist stay free.
    pub(super) fn set(calls: &[i64]) -> io::Result<Self> {
        let statement = |code: u32, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf: 0, k };
        let unless = |test: u32, k: i64| libc::sock_filter { jf: 1, ..statement(libc::BPF_JMP | test, k as u32) };
        // The filter of the sandbox itself ends a process that calls as another architecture.
        let mut filter = vec![
            statement(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32),
            unless(libc::BPF_JGE, X32),
            statement(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        ];
        for &call in calls {
            filter.extend([unless(libc::BPF_JEQ, call), statement(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF)]);
        }
        filter.push(statement(libc::BPF_RET, libc::SECCOMP_RET_ALLOW));
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        rustix::thread::set_no_new_privs(true)?;
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `program` and its filter outlive the call, which returns a descriptor that nothing else owns.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
            ..0 => Err(io::Error::last_os_error()),
            listener => Ok(Self(unsafe { OwnedFd::from_raw_fd(listener as RawFd) })),
        }
    }

    pub(super) fn next(&self) -> io::Result<Call> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills a `seccomp_notif`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
        Ok(Call { id: call.id, thread: call.pid, number: call.data.nr.into(), arguments: call.data.args })
    }

    /// Gives the caller a copy of `file`, under the number `in_place_of` or else a new one, which is returned.
    pub(super) fn hand(
        &self,
        call: &Call,
        file: BorrowedFd<'_>,
        in_place_of: Option<u32>,
        close_on_exec: bool,
    ) -> io::Result<i64> {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: in_place_of.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: in_place_of.unwrap_or(0),
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
    }

    /// A caller that has died, or was interrupted by a signal, needs none.
    pub(super) fn answer(&self, call: &Call, answer: io::Result<Answer>) {
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Ok(Answer::Return(value)) => reply.val = value,
            Ok(Answer::Proceed) => reply.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Err(error) => reply.error = -error.raw_os_error().unwrap_or(libc::ENETUNREACH),
        }
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply) };
    }
}

fn checked(result: i32) -> io::Result<i64> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result.into()) }
}
