//! The request connections that all ids share. Salt's replies do not say whom they are for, so each
//! connection carries one request at a time.

use std::{
    cell::{Cell, RefCell},
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use smol::lock::Semaphore;

use crate::{
    Error,
    zmtp::{Connection, Kind, within},
};

/// The most requests in flight. Salt has five workers by default, and other minions need them too.
const MAX_CONNECTIONS: usize = 4;
/// How long to wait for a free connection, and then again for the answer. Salt's own minion allows
/// the same.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ADDRESSES: usize = 8;
/// Nobody answers an idle connection's pings, and Salt hangs up after 40 s of that.
const MAX_IDLE: Duration = Duration::from_secs(20);

/// Gives the addresses of a master's request port. It may block, and is asked again for each new
/// connection.
pub type Resolver = Arc<dyn Fn() -> io::Result<Vec<SocketAddr>> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Queued,
    /// Skips the queue, on one extra connection. Only the subscriber uses this, since every job
    /// waits while it does.
    Immediate,
}

pub(crate) struct Pool {
    resolver: Resolver,
    permits: Semaphore,
    idle: RefCell<Vec<(Connection, Instant)>>,
    last_good: Cell<Option<SocketAddr>>,
    timeout: Duration,
}

impl Pool {
    pub(crate) fn new(resolver: Resolver) -> Self {
        Self {
            resolver,
            permits: Semaphore::new(MAX_CONNECTIONS),
            idle: RefCell::default(),
            last_good: Cell::new(None),
            timeout: REQUEST_TIMEOUT,
        }
    }

    /// The address that answered last.
    pub(crate) fn peer(&self) -> Option<SocketAddr> {
        self.last_good.get()
    }

    /// Sends `request` at most once, and gives the answer. A connection goes back to the pool only
    /// with its answer read, so a late one can never be taken for another request's.
    pub(crate) async fn exchange(
        &self,
        request: &[u8],
        priority: Priority,
    ) -> Result<Vec<u8>, Error> {
        let _permit = match priority {
            Priority::Queued => {
                Some(within(self.timeout, self.permits.acquire()).await.ok_or(Error::Busy)?)
            }
            Priority::Immediate => None,
        };
        let mut connection = match self.reuse().await {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        connection.send(&[b"", request])?;
        let answer = within(self.timeout, connection.receive()).await;
        let answer = answer.ok_or(Error::Timeout("the Salt master's answer"))??;
        let Ok([_delimiter, body]) = <[_; 2]>::try_from(answer) else {
            return Err(Error::Malformed("ZeroMQ reply"));
        };
        self.last_good.set(Some(connection.peer));
        self.idle.borrow_mut().push((connection, Instant::now()));
        Ok(body)
    }

    async fn reuse(&self) -> Option<Connection> {
        self.idle.borrow_mut().retain(|(_, since)| since.elapsed() < MAX_IDLE);
        loop {
            let (mut connection, _) = self.idle.borrow_mut().pop()?;
            if connection.is_quiet().await {
                return Some(connection);
            }
        }
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let resolver = self.resolver.clone();
        let addresses = within(RESOLVE_TIMEOUT, smol::unblock(move || resolver())).await;
        let addresses = addresses.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()));
        let mut addresses = addresses.map_err(Error::Resolve)?;
        addresses.sort_by_key(|&address| Some(address) != self.peer());
        let mut failure = Error::Resolve(io::Error::other("the name has no address"));
        for address in addresses.into_iter().take(MAX_ADDRESSES) {
            match Connection::open(address, Kind::Dealer).await {
                Ok(connection) => return Ok(connection),
                // An error from an address that answered is more useful than one from an address
                // that did not.
                Err(error) if matches!(failure, Error::Resolve(_) | Error::Connect(..)) => {
                    failure = error;
                }
                Err(_) => {}
            }
        }
        Err(failure)
    }
}

#[cfg(test)]
mod tests {
    use smol::LocalExecutor;

    use super::*;
    use crate::testing::{Router, resolving_to};

    fn echo() -> Router {
        Router::start(|request| Some(request.to_vec()))
    }

    fn ask(pool: &Pool, request: &[u8]) -> Result<Vec<u8>, Error> {
        smol::block_on(pool.exchange(request, Priority::Queued))
    }

    #[test]
    fn many_requests_share_a_few_connections_and_get_their_own_answers() {
        let router = echo();
        let pool = Pool::new(resolving_to(vec![router.address]));
        let executor = LocalExecutor::new();
        let pool = &pool;
        let start = |n| executor.spawn(async move { pool.exchange(&[n], Priority::Queued).await });
        for (n, task) in (0..100).map(start).collect::<Vec<_>>().into_iter().enumerate() {
            assert_eq!(smol::block_on(executor.run(task)).unwrap(), [n as u8]);
        }
        assert!((1..=MAX_CONNECTIONS).contains(&router.connections()));
    }

    #[test]
    fn a_full_pool_says_so_but_lets_the_subscriber_through() {
        let router = echo();
        let mut pool = Pool::new(resolving_to(vec![router.address]));
        (0..MAX_CONNECTIONS).for_each(|_| pool.permits.try_acquire().unwrap().forget());
        assert_eq!(smol::block_on(pool.exchange(b"x", Priority::Immediate)).unwrap(), b"x");
        pool.timeout = Duration::ZERO;
        assert!(matches!(ask(&pool, b"x"), Err(Error::Busy)));
    }

    #[test]
    fn a_connection_that_timed_out_or_sat_idle_is_not_used_again() {
        let router = Router::start(|request| (request != b"hang").then(|| request.to_vec()));
        let mut pool = Pool::new(resolving_to(vec![router.address]));
        pool.timeout = Duration::ZERO;
        assert!(matches!(ask(&pool, b"hang"), Err(Error::Timeout(_))));
        pool.timeout = REQUEST_TIMEOUT;
        ask(&pool, b"x").and(ask(&pool, b"x")).unwrap();
        assert_eq!(router.connections(), 2);
        pool.idle.borrow_mut()[0].1 -= MAX_IDLE;
        ask(&pool, b"x").unwrap();
        assert_eq!(router.connections(), 3);
    }

    #[test]
    fn addresses_are_tried_in_turn_up_to_a_limit() {
        let router = echo();
        // Nothing can listen on port 0.
        let dead = SocketAddr::new(router.address.ip(), 0);
        let after = |count| {
            let addresses = [vec![dead; count], vec![router.address]].concat();
            ask(&Pool::new(resolving_to(addresses)), b"x")
        };
        assert!(after(MAX_ADDRESSES - 1).is_ok());
        assert!(matches!(after(MAX_ADDRESSES), Err(Error::Connect(address, _)) if address == dead));
        assert!(matches!(ask(&Pool::new(resolving_to(vec![])), b"x"), Err(Error::Resolve(_))));
    }
}
