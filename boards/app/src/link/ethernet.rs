//! TCP over Ethernet, by `embassy-net`. Its futures are polled in place, with no executor.

use core::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    pin::pin,
    task::Poll,
};

use embassy_futures::poll_once;
use embassy_net::{
    Config, ConfigV4, ConfigV6, IpAddress, Ipv4Cidr, Ipv6Cidr, Stack, StackResources,
    StaticConfigV4, StaticConfigV6,
    dns::DnsQueryType,
    driver::Driver,
    tcp::{ConnectError, State, TcpSocket},
};
use heapless::{String, Vec};
use skosh_core::{
    cause::Cause,
    minion::{DIAL_TIMEOUT, Slot},
    time::Duration,
};
use skosh_record::{Host, Kind, MAX_MASTERS, MAX_NAME, Record};

use super::Link;
use crate::{board::Wait, grains::Grains, logger::Line};

pub(crate) const MAX_FRAME: usize = 1024;
/// The most that a job's arguments, a result and the grains may take as MessagePack.
pub(crate) const MAX_CALL: usize = 2048;
pub(crate) const MAX_RESULT: usize = 4096;
pub(crate) const MAX_GRAINS: usize = 1024;
/// The size of each of the socket's two buffers.
const WINDOW: usize = 1024;
/// There is one socket each for TCP, DHCP and DNS.
const SOCKETS: usize = 3;
/// The longest address as text.
const MAX_ADDRESS: usize = 45;

/// Sets up the network stack, and passes the link to `use_link`, which never returns. The link
/// borrows memory on this function's stack, so a constructor could not return it.
pub(crate) fn run_with_link(
    driver: impl Driver,
    task: impl Future,
    seed: u64,
    use_link: impl FnOnce(&mut Ethernet<'_>) -> Infallible,
) -> ! {
    let mut resources = StackResources::<SOCKETS>::new();
    let (stack, mut runner) = embassy_net::new(driver, Config::default(), &mut resources, seed);
    let (mut task, mut runner) = (pin!(task), pin!(runner.run()));
    let mut turn = || {
        // A frame passes from the driver to the stack, and its answer back.
        let _pending = poll_once(task.as_mut());
        let _pending = poll_once(runner.as_mut());
        let _pending = poll_once(task.as_mut());
    };
    let (mut received, mut unsent) = ([0; WINDOW], [0; WINDOW]);
    let mut socket = TcpSocket::new(stack, &mut received, &mut unsent);
    socket.set_nagle_enabled(false);
    let mut link = Ethernet { stack, socket, network: Network(&mut turn), masters: Vec::new() };
    match use_link(&mut link) {}
}

enum MasterHost {
    Ip(IpAddr),
    Name(String<MAX_NAME>),
}

pub(crate) struct Ethernet<'a> {
    stack: Stack<'a>,
    socket: TcpSocket<'a>,
    network: Network<'a>,
    masters: Vec<(MasterHost, u16), MAX_MASTERS>,
}

/// Polls the driver and the stack once.
struct Network<'a>(&'a mut dyn FnMut());

impl Network<'_> {
    /// Runs `future` to its end, or returns `None` at the deadline.
    fn finish<T>(&mut self, wait: &mut Wait<'_>, future: impl Future<Output = T>) -> Option<T> {
        let (mut future, mut result) = (pin!(future), None);
        self.until(wait, &mut || {
            if let Poll::Ready(done) = poll_once(future.as_mut()) {
                result = Some(done);
            }
            result.is_some()
        });
        result
    }

    #[inline(never)]
    fn until(&mut self, wait: &mut Wait<'_>, is_done: &mut dyn FnMut() -> bool) -> bool {
        // `is_done` is also called before the first poll, so that whatever it starts is not delayed
        // by a sleep.
        let was_done = is_done();
        loop {
            (self.0)();
            if was_done || is_done() {
                return true;
            }
            if !wait.more_unless(false) {
                return false;
            }
        }
    }
}

impl Ethernet<'_> {
    fn dial(&mut self, ip: IpAddress, port: u16, wait: &mut Wait<'_>) -> Result<(), Cause> {
        // The stack must send the reset of an earlier attempt before the socket forgets it.
        self.socket.abort();
        (self.network.0)();
        match self.network.finish(wait, self.socket.connect((ip, port))) {
            Some(Ok(())) => Ok(()),
            Some(Err(ConnectError::ConnectionReset)) => Err(Cause::REFUSED),
            Some(Err(_)) => Err(Cause::UNREACHABLE),
            None => Err(Cause::TIMED_OUT),
        }
    }
}

impl Link for Ethernet<'_> {
    /// This applies to each step: the lease, a look-up, and the dial of each address.
    const DIAL: Duration = DIAL_TIMEOUT;

    #[inline(never)]
    fn configure(&mut self, record: &Record, _: u32) {
        for (host, port) in record.masters() {
            let host = match host {
                Host::Ip(ip) => MasterHost::Ip(ip),
                Host::Name(name) => MasterHost::Name(name.try_into().unwrap_or_default()),
            };
            let _over_the_limit = self.masters.push((host, port));
        }
        let v4 =
            |kind| find(record, kind, true).and_then(|(ip, prefix)| Some((as_v4(ip)?, prefix)));
        let v6 =
            |kind| find(record, kind, false).and_then(|(ip, prefix)| Some((as_v6(ip)?, prefix)));
        self.stack.set_config_v4(match v4(Kind::ADDRESS) {
            None => ConfigV4::Dhcp(Default::default()),
            Some((ip, prefix)) => ConfigV4::Static(StaticConfigV4 {
                address: Ipv4Cidr::new(ip, prefix),
                gateway: v4(Kind::GATEWAY).map(|(ip, _)| ip),
                dns_servers: v4(Kind::DNS).map(|(ip, _)| ip).into_iter().collect(),
            }),
        });
        if let Some((ip, prefix)) = v6(Kind::ADDRESS) {
            self.stack.set_config_v6(ConfigV6::Static(StaticConfigV6 {
                address: Ipv6Cidr::new(ip, prefix),
                gateway: v6(Kind::GATEWAY).map(|(ip, _)| ip),
                dns_servers: v6(Kind::DNS).map(|(ip, _)| ip).into_iter().collect(),
            }));
        }
    }

    fn stage_master(record: &mut Record, text: &str) -> Option<()> {
        let (host, port) = Host::parse(text)?;
        record.push_master_as(Kind::MASTER.on_trial(), host, port).ok()
    }

    fn masters(&self) -> usize {
        self.masters.len()
    }

    #[inline(never)]
    fn connect(&mut self, master: Slot, wait: &mut Wait<'_>) -> Result<(), Cause> {
        let stack = self.stack;
        let (has_v4, has_v6) =
            (|| own_addresses(stack)[0].is_some(), || own_addresses(stack)[1].is_some());
        let (host, port) = self.masters.get(master.0).ok_or(Cause::NAME_NOT_FOUND)?;
        let can_reach = || match host {
            MasterHost::Ip(IpAddr::V4(_)) => has_v4(),
            MasterHost::Ip(IpAddr::V6(_)) => has_v6(),
            MasterHost::Name(_) => has_v4() || has_v6(),
        };
        if !self.network.until(wait, &mut || stack.is_link_up() && can_reach()) {
            return Err(Cause::UNREACHABLE);
        }
        let (name, port) = match host {
            &MasterHost::Ip(ip) => {
                return self.dial(ip.into(), *port, &mut Wait::up_to(Self::DIAL, wait.clock));
            }
            MasterHost::Name(name) => (name.clone(), *port),
        };
        // One socket cannot race addresses, so the families take turns.
        let mut outcome = Err(Cause::NAME_NOT_FOUND);
        for (usable, kind) in [(has_v6(), DnsQueryType::Aaaa), (has_v4(), DnsQueryType::A)] {
            if !usable || outcome.is_ok() {
                continue;
            }
            let query = stack.dns_query(&name, kind);
            let found = self.network.finish(&mut Wait::up_to(Self::DIAL, wait.clock), query);
            if let Some(&ip) = found.and_then(Result::ok).unwrap_or_default().first() {
                outcome = self.dial(ip, port, &mut Wait::up_to(Self::DIAL, wait.clock));
            }
        }
        outcome
    }

    fn send(&mut self, mut bytes: &[u8], wait: &mut Wait<'_>) -> Result<(), Cause> {
        while !bytes.is_empty() {
            let sent = self.network.finish(wait, self.socket.write(bytes));
            let len = sent.ok_or(Cause::TIMED_OUT)?.map_err(|_| Cause::CLOSED)?;
            bytes = bytes.get(len..).unwrap_or_default();
        }
        Ok(())
    }

    fn receive(&mut self, buffer: &mut [u8], wait: &mut Wait<'_>) -> Result<usize, Cause> {
        match self.network.finish(wait, self.socket.read(buffer)) {
            None => Ok(0),
            Some(Ok(0) | Err(_)) => Err(Cause::CLOSED),
            Some(Ok(len)) => Ok(len),
        }
    }

    fn close(&mut self, wait: &mut Wait<'_>) {
        self.socket.close();
        let socket = &self.socket;
        let mut delivered =
            || matches!(socket.state(), State::Closed | State::FinWait2 | State::TimeWait);
        self.network.until(wait, &mut delivered);
    }

    fn rest(&mut self, wait: &mut Wait<'_>) {
        self.network.until(wait, &mut || false);
    }

    fn add_grains(&self, grains: &mut Grains<'_>) {
        for (name, ip) in ["ipv4", "ipv6"].into_iter().zip(own_addresses(self.stack)) {
            grains.add(name, &mut |value| {
                value.list(ip.is_some().into());
                if let Some(ip) = ip {
                    value.text(&Line::<MAX_ADDRESS>::new(format_args!("{ip}")));
                }
            });
        }
    }
}

/// The board's IPv4 and IPv6 addresses.
fn own_addresses(stack: Stack<'_>) -> [Option<IpAddr>; 2] {
    let v4 = stack.config_v4().map(|config| config.address.address().into());
    [v4, stack.config_v6().map(|config| config.address.address().into())]
}

fn find(record: &Record, kind: Kind, v4: bool) -> Option<(IpAddr, u8)> {
    record.addresses(kind).find(|(ip, _)| ip.is_ipv4() == v4)
}

fn as_v4(ip: IpAddr) -> Option<Ipv4Addr> {
    if let IpAddr::V4(ip) = ip { Some(ip) } else { None }
}

fn as_v6(ip: IpAddr) -> Option<Ipv6Addr> {
    if let IpAddr::V6(ip) = ip { Some(ip) } else { None }
}
