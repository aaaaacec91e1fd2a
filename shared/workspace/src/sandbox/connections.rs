//! A program's way out. It has no route of its own: the launcher answers each `connect`, and hands in a connected socket.
//!
//! Invariant: without a network namespace no trapped `connect` proceeds, since its address could change after the check.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream},
    os::{fd::AsFd, unix::fs::FileExt},
    sync::{Arc, mpsc},
    time::Duration,
};

use netguard::{Guard, Refusal, Relay};
use parking_lot::Mutex;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use tokio::{runtime::Runtime, sync::watch};

use super::{
    trap::{Answer, Call, Trap},
    watched::Openings,
};

/// Where programs are told that their proxy is. Nothing listens there.
pub(crate) const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 254), 3128);
const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_REFUSALS: usize = 8;

/// What a program may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hosts {
    /// Unset: any.
    pub(crate) only: Option<Vec<String>>,
    /// What is left of them once it has outside text in it. Unset: the guard is off.
    pub(crate) trusted: Option<Vec<String>>,
    /// Those that may be private.
    pub(crate) private: Vec<String>,
    pub(crate) network: domain::network::Network,
}

pub(super) struct Connections {
    guard: watch::Sender<Guard>,
    /// Takes the guard's place when the program comes to have outside text in it.
    narrower: Mutex<Option<Guard>>,
    is_narrowed: Mutex<bool>,
    is_exposed: bool,
    openings: Arc<Mutex<Openings>>,
    has_connected: Mutex<bool>,
    relay: Relay,
    own_namespace: bool,
    refused: Mutex<BTreeMap<SocketAddr, String>>,
    wanted_datagrams: Mutex<bool>,
}

/// The thread that answers the calls.
struct Answerer {
    connections: Arc<Connections>,
    trap: Trap,
    /// The inodes of the sockets that were made for the program.
    made: HashSet<u64>,
    /// Most commands never connect.
    runtime: Option<Runtime>,
}

impl Connections {
    /// For all that this thread starts from now on.
    pub(super) fn take_over(
        hosts: &Hosts,
        own_namespace: bool,
        is_exposed: bool,
        openings: Arc<Mutex<Openings>>,
    ) -> io::Result<Arc<Self>> {
        let mut guard = Guard::new(&hosts.private).through(hosts.network.clone());
        if let Some(only) = &hosts.only {
            guard = guard.only(only);
        }
        let narrower = hosts.trusted.as_ref().map(|trusted| guard.clone().only(trusted));
        let guard = watch::Sender::new(guard);
        let own = Arc::new(Self {
            relay: Relay::new(guard.subscribe()),
            guard,
            narrower: narrower.into(),
            is_narrowed: false.into(),
            is_exposed,
            openings,
            has_connected: false.into(),
            own_namespace,
            refused: Mutex::default(),
            wanted_datagrams: false.into(),
        });
        let (send, receive) = mpsc::channel();
        let connections = own.clone();
        // It must exist before the trap does, or its own calls would wait for itself.
        std::thread::spawn(move || {
            receive.recv().map(|trap| Answerer { connections, trap, made: HashSet::new(), runtime: None }.run())
        });
        let calls = [libc::SYS_connect, libc::SYS_socket];
        send.send(Trap::set(if own_namespace { &calls[..1] } else { &calls })?).map_err(io::Error::other)?;
        Ok(own)
    }

    /// What the model should know of the connections that were not made.
    pub(super) fn notes(&self, failed: bool) -> Vec<String> {
        let by_proxy = self.relay.refusals().into_iter().map(|refused| refused.refusal.to_string());
        let all: BTreeSet<_> = by_proxy.chain(self.refused.lock().values().cloned()).collect();
        let hint = "Programs have no DNS and no UDP: they go out through the proxy in HTTPS_PROXY.";
        let is_hint_due = failed && all.is_empty() && *self.wanted_datagrams.lock();
        let why = "After outside text, a command reaches only trusted hosts and its skill's. To have the owner asked \
                   for another, run it again with that host in `hosts`.";
        let why = (*self.is_narrowed.lock() && !all.is_empty()).then(|| why.into());
        all.into_iter().take(MAX_REFUSALS).chain(why).chain(is_hint_due.then(|| hint.into())).collect()
    }

    pub(super) fn untrusted(&self) -> Vec<String> {
        let by_proxy = self.relay.refusals().into_iter().filter_map(|refused| match refused.refusal {
            Refusal::NotListed { host, port: 80 | 443 } => Some(host),
            Refusal::NotListed { host, port } => Some(format!("{host}:{port}")),
            _ => None,
        });
        let local: Vec<_> =
            self.refused.lock().keys().filter(|it| it.ip().is_loopback()).map(ToString::to_string).collect();
        let all: BTreeSet<_> = by_proxy.chain(local).filter(|_| *self.is_narrowed.lock()).collect();
        all.into_iter().take(MAX_REFUSALS).collect()
    }

    pub(super) fn has_connected(&self) -> bool {
        *self.has_connected.lock()
    }

    /// Comes before each connection, and so after whatever the program has read for it.
    fn narrow_if_due(&self) {
        if let Some(guard) = self.narrower.lock().take_if(|_| self.is_exposed || self.openings.lock().must_narrow()) {
            self.guard.send_replace(guard);
            *self.is_narrowed.lock() = true;
        }
    }

    fn refuse(&self, address: SocketAddr, why: String, error: Errno) -> io::Error {
        let mut refused = self.refused.lock();
        if refused.len() < MAX_REFUSALS {
            refused.insert(address, why);
        }
        error.into()
    }

    /// Go takes no proxy to loopback, and a program's own servers are there too, so loopback is judged by address.
    fn check_loopback(&self, address: SocketAddr) -> Result<(), Refusal> {
        let judge = |host: &str| self.guard.borrow().judge(host, address.port(), &[address]).map(drop);
        judge("localhost").or_else(|_| judge(&address.ip().to_canonical().to_string()))
    }
}

impl Answerer {
    fn run(mut self) {
        loop {
            let call = match self.trap.next() {
                Ok(call) => call,
                Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::INTR | Errno::NOENT)) => continue,
                Err(_) => return,
            };
            let answer = if call.number == libc::SYS_socket { self.socket(&call) } else { self.connect(&call) };
            self.trap.answer(&call, answer);
        }
    }

    /// Only TCP, and tied to the loopback device, so that a server of the program's cannot be reached from outside.
    fn socket(&mut self, call: &Call) -> io::Result<Answer> {
        let [family, kind, protocol, ..] = call.arguments.map(|argument| argument as i32);
        if family == libc::AF_NETLINK {
            return Ok(Answer::Proceed);
        }
        let is_tcp = [libc::AF_INET, libc::AF_INET6].contains(&family)
            && kind & 0xf == libc::SOCK_STREAM
            && [0, libc::IPPROTO_TCP].contains(&protocol);
        if !is_tcp {
            *self.connections.wanted_datagrams.lock() = true;
            return Err(Errno::PROTONOSUPPORT.into());
        }
        let socket = socket2::Socket::new(family.into(), socket2::Type::STREAM, None)?;
        socket.bind_device(Some(b"lo"))?;
        socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
        self.made.insert(rustix::fs::fstat(&socket)?.st_ino);
        self.trap.hand(call, socket.as_fd(), None, kind & libc::SOCK_CLOEXEC != 0).map(Answer::Return)
    }

    fn connect(&mut self, call: &Call) -> io::Result<Answer> {
        let connections = self.connections.clone();
        let descriptor = call.arguments[0] as u32;
        let as_it_stands =
            || if connections.own_namespace { Ok(Answer::Proceed) } else { Err(Errno::NETUNREACH.into()) };
        let Some(address) = address_of(call) else { return as_it_stands() };
        if !is_tcp(call.thread, descriptor) {
            *connections.wanted_datagrams.lock() = true;
            return as_it_stands();
        }
        connections.narrow_if_due();
        let ip = address.ip().to_canonical();
        let stream = if (ip, address.port()) == (IpAddr::V4(*PROXY.ip()), PROXY.port()) {
            *connections.has_connected.lock() = true;
            self.reach_proxy(address)?
        } else if !ip.is_loopback() && !ip.is_unspecified() {
            let why = format!("A direct connection to {address} has no route: use the proxy in HTTPS_PROXY.");
            return Err(connections.refuse(address, why, Errno::NETUNREACH));
        } else if self.is_own_server(call.thread, address.port()) {
            // It may have been waited for.
            connections.refused.lock().retain(|refused, _| refused.port() != address.port());
            if connections.own_namespace {
                return Ok(Answer::Proceed);
            }
            TcpStream::connect_timeout(&address, CONNECT_TIME)?
        } else {
            let refuse = |refusal: Refusal| connections.refuse(address, refusal.to_string(), Errno::CONNREFUSED);
            connections.check_loopback(address).map_err(refuse)?;
            let stream = TcpStream::connect_timeout(&address, CONNECT_TIME)?;
            *connections.has_connected.lock() = true;
            // `localhost` is tried at both of its addresses, of which one may be listed.
            connections.refused.lock().retain(|refused, _| refused.port() != address.port());
            stream
        };
        let flags = flags_of(call.thread, descriptor)?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(flags & libc::O_NONBLOCK != 0)?;
        self.trap.hand(call, stream.as_fd(), Some(descriptor), flags & libc::O_CLOEXEC != 0)?;
        Ok(Answer::Return(0))
    }

    /// Over a port that is open for this one connection, so that no other process of the machine gets the proxy.
    fn reach_proxy(&mut self, asked: SocketAddr) -> io::Result<TcpStream> {
        let listener = TcpListener::bind((*PROXY.ip(), 0))?;
        let client = TcpStream::connect((asked.ip(), listener.local_addr()?.port()))?;
        let (server, peer) = listener.accept()?;
        let own = client.local_addr()?;
        if (peer.ip(), peer.port()) != (own.ip().to_canonical(), own.port()) {
            return Err(Errno::CONNREFUSED.into());
        }
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?),
        };
        let _inside = runtime.enter();
        server.set_nonblocking(true)?;
        self.connections.relay.serve(tokio::net::TcpStream::from_std(server)?);
        Ok(client)
    }

    /// Whether the program listens on this port, and nothing else does.
    fn is_own_server(&self, thread: u32, port: u16) -> bool {
        const LISTENING: &str = "0A";
        let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{thread}/net/{name}")));
        let ending = format!(":{port:04X}");
        let inode = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&ending) => inode.parse().ok(),
            _ => None,
        };
        let inodes: Vec<u64> = tables.iter().flatten().flat_map(|table| table.lines()).filter_map(inode).collect();
        !inodes.is_empty() && (self.connections.own_namespace || inodes.iter().all(|inode| self.made.contains(inode)))
    }
}

/// None: it is no internet address, or cannot be read.
fn address_of(call: &Call) -> Option<SocketAddr> {
    let mut raw = [0; size_of::<libc::sockaddr_in6>()];
    let length = raw.len().min(call.arguments[2] as u32 as usize);
    let memory = fs::File::open(format!("/proc/{}/mem", call.thread)).ok()?;
    memory.read_exact_at(&mut raw[..length], call.arguments[1]).ok()?;
    let ip = match i32::from(u16::from_ne_bytes([raw[0], raw[1]])) {
        libc::AF_INET => IpAddr::from(<[u8; 4]>::try_from(&raw[4..8]).ok()?),
        libc::AF_INET6 => IpAddr::from(<[u8; 16]>::try_from(&raw[8..24]).ok()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes([raw[2], raw[3]])))
}

fn is_tcp(thread: u32, descriptor: u32) -> bool {
    let mut name = [0; 16];
    let path = format!("/proc/{thread}/fd/{descriptor}");
    rustix::fs::getxattr(path, "system.sockprotoname", &mut name[..]).is_ok() && name.starts_with(b"TCP")
}

fn flags_of(thread: u32, descriptor: u32) -> io::Result<i32> {
    let facts = fs::read_to_string(format!("/proc/{thread}/fdinfo/{descriptor}"))?;
    let flags = facts.lines().find_map(|line| line.strip_prefix("flags:")).ok_or(Errno::BADF)?;
    i32::from_str_radix(flags.trim(), 8).map_err(io::Error::other)
}
