//! The master's listening sockets.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use async_io::Async;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use skosh_host::settings::MasterSettings;
use socket2::{Domain, Socket, Type};

use super::Error;
use crate::{hub::MAX_KEYS, socket_path, waiting::Waiting};

/// The backlog has room for a whole fleet that comes back at once. The system may allow less.
const BACKLOG: i32 = 16_384;

/// Descriptors that minions cannot take, so that commands, files and the store always have some.
const RESERVED_FILES: u64 = 128;

/// One listener for each family, unless `interface` names an address. `::` is both, as in Salt.
pub(super) fn for_minions(settings: &MasterSettings) -> Result<Vec<Async<TcpListener>>, Error> {
    allow_many_files();
    let at = |ip: IpAddr| SocketAddr::new(ip, settings.ret_port);
    let (v4, v6) = (at(Ipv4Addr::UNSPECIFIED.into()), at(Ipv6Addr::UNSPECIFIED.into()));
    if let Some(ip) = settings.interface.filter(|&ip| ip != v6.ip()) {
        return Ok(vec![bind(at(ip)).map_err(|error| Error::Listen(at(ip), error))?]);
    }
    match (bind(v4), bind(v6)) {
        (Ok(first), Ok(second)) => Ok(vec![first, second]),
        // The machine lacks the other family.
        (Ok(only), Err(error)) | (Err(error), Ok(only))
            if error.kind() != io::ErrorKind::AddrInUse =>
        {
            Ok(vec![only])
        }
        (Err(error), _) => Err(Error::Listen(v4, error)),
        (_, Err(error)) => Err(Error::Listen(v6, error)),
    }
}

fn bind(address: SocketAddr) -> io::Result<Async<TcpListener>> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // With this, a restart need not wait for the last run's connections to time out.
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Async::new(socket.into())
}

/// Raises the soft limit on open files, since the usual 1,024 would cap the fleet at that size.
fn allow_many_files() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        // If this fails, running out is reported when it happens.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(2 * MAX_KEYS as u64).max(soft), hard);
    }
}

/// How many minions can be connected at once.
pub(super) fn room_for_minions() -> usize {
    let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
    usize::try_from(files - RESERVED_FILES.min(files / 2)).unwrap_or(usize::MAX)
}

/// Only the master's own user can connect. The caller holds the state folder's lock, so a socket
/// that is there already is a dead master's.
pub(super) fn for_operators(settings: &MasterSettings) -> Result<Async<UnixListener>, Error> {
    let bind = |path: &std::path::Path| {
        let _ = fs::remove_file(path);
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&socket2::SockAddr::unix(path)?)?;
        // The mode is set before the socket listens, so that nobody can connect in between.
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        socket.listen(BACKLOG)?;
        Async::new(socket.into())
    };
    let _waiting = Waiting::on(socket_path::of(&settings.state_dir));
    socket_path::with(&settings.state_dir, bind)
        .map_err(|error| Error::Socket(socket_path::of(&settings.state_dir), error))
}
