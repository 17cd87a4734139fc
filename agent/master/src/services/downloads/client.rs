//! One HTTP request, which goes to no address that only the master can reach.
//!
//! The check sits in the resolver. So it sees the very addresses that are then dialled, for the
//! first request and for each redirect, and a name that changes its answer gains nothing.
//! Behind a proxy it is weaker, since the proxy resolves the name again.

use std::{
    env,
    fmt::Display,
    io,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use skosh_api::{
    http::{MAX_HEAD, Terms, is_private},
    url::{Redirects, Url},
};
use skosh_host::settings::{AllowLocal, FileSettings};
use ureq::{
    Agent, Body, Error,
    config::Config,
    http::{Response, Uri},
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{Connector, NextTimeout, TcpConnector},
    },
};

use super::{
    DownloadError, Wanted,
    proxy::{Proxies, ThroughProxy},
    tls::OverTls,
};

/// How long a name, a connection or the next bytes may take.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// Over IPv6, Amazon's and Google's instance metadata is not at a link-local address.
const METADATA: [Ipv6Addr; 2] = [
    Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254),
    Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254),
];

/// The failure of a request that was to go only to a public address.
#[derive(Debug, thiserror::Error)]
#[error("its address is not a public one, so it is left to the minion")]
struct NotPublic;

/// It follows no redirect.
pub(super) fn agent(settings: &FileSettings, terms: &Terms, limit: Duration) -> Agent {
    let config = Config::builder()
        // `ThroughProxy` takes the place of this.
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_response_header_size(MAX_HEAD)
        .user_agent(concat!("skosh/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(limit))
        .timeout_resolve(Some(MAX_SILENCE))
        .timeout_connect(Some(MAX_SILENCE))
        .timeout_per_read(Some(MAX_SILENCE));
    let proxies = Arc::new(proxies(settings));
    let connector = TcpConnector::default()
        .chain(ThroughProxy(proxies.clone()))
        .chain(OverTls::new(settings, terms));
    let (guard, only_public) = (Guard(settings.download_allow_local.clone()), terms.only_public);
    Agent::with_parts(config.build(), connector, FirstHop { guard, only_public, proxies })
}

fn proxies(settings: &FileSettings) -> Proxies {
    Proxies::new(settings, &|name| env::var(name).ok())
}

pub(super) fn failure(url: &str, error: &Error) -> DownloadError {
    let Error::Io(error) = error else { return DownloadError::new(url, error) };
    let mut failure = DownloadError::new(url, error);
    failure.is_not_public = error.get_ref().is_some_and(|inner| inner.is::<NotPublic>());
    failure
}

/// Follows redirects to a response that is a success. Each request has `headers`.
pub(super) fn get(
    settings: &FileSettings,
    wanted: &Wanted,
    headers: &[(&str, &str)],
    limit: Duration,
) -> Result<Response<Body>, DownloadError> {
    let (agent, url) = (agent(settings, &wanted.terms, limit), &wanted.url);
    // The fault may be the proxy's, which the URL alone would not suggest.
    let failed = |why: &dyn Display| {
        let proxies = proxies(settings);
        match url.parse().ok().and_then(|uri| proxies.of(&uri).ok().flatten()) {
            Some(proxy) => DownloadError::new(url, format!("{why} (by way of the proxy {proxy})")),
            None => DownloadError::new(url, why),
        }
    };
    let mut way = Redirects::new(Url::parse(url).ok_or_else(|| failed(&"it is no valid URL"))?);
    loop {
        let (request, login) = (agent.get(way.url.origin() + &way.url.target), way.authorization());
        let headers =
            headers.iter().copied().chain(login.as_deref().map(|it| ("authorization", it)));
        let request = headers.fold(request, |it, (name, value)| it.header(name, value));
        let response = request.call().map_err(|error| match (failure(url, &error), error) {
            (failure, _) if failure.is_not_public => failure,
            (_, Error::Io(error)) => failed(&error),
            (_, error) => failed(&error),
        })?;
        let location = response.headers().get("location");
        let location = location.map(|it| String::from_utf8_lossy(it.as_bytes()));
        let status = response.status().as_u16().into();
        if way.has_arrived(status, location.as_deref()).map_err(|why| failed(&why))? {
            return Ok(response);
        }
    }
}

#[derive(Debug)]
pub(super) struct Guard(pub AllowLocal);

impl Guard {
    pub(super) fn allows(&self, target: SocketAddr) -> bool {
        let address = target.ip().to_canonical();
        let is_local = match address {
            // Dialling 0.0.0.0 reaches this machine.
            IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
            IpAddr::V6(v6) => {
                v6.is_loopback()
                    || v6.is_unicast_link_local()
                    || v6.is_unspecified()
                    || METADATA.contains(&v6)
            }
        };
        let names_it = |allowed: &SocketAddr| {
            allowed.ip() == address && [0, target.port()].contains(&allowed.port())
        };
        match &self.0 {
            AllowLocal::All => true,
            AllowLocal::Only(allowed) => !is_local || allowed.iter().any(names_it),
        }
    }
}

/// Gives the addresses to dial for a URL: its own that are allowed, or those of its proxy.
#[derive(Debug)]
struct FirstHop {
    guard: Guard,
    only_public: bool,
    proxies: Arc<Proxies>,
}

impl FirstHop {
    fn allowed(&self, found: &ResolvedSocketAddrs) -> Result<ResolvedSocketAddrs, Error> {
        let mut allowed = self.empty();
        found
            .iter()
            .filter(|target| self.guard.allows(**target))
            .for_each(|target| allowed.push(*target));
        match found.first() {
            Some(target) if allowed.is_empty() => Err(refusal(target)),
            _ => Ok(allowed),
        }
    }
}

fn refusal(target: &SocketAddr) -> Error {
    Error::Io(io::Error::other(format!(
        "{target} is a loopback or link-local address; list it in `download_allow_local` to allow it"
    )))
}

impl Resolver for FirstHop {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let look_up = |uri| DefaultResolver::default().resolve(uri, config, timeout);
        let (proxy, found) = (self.proxies.of(uri)?, look_up(uri));
        // A name that has no address here is left to the proxy, if there is one.
        let is_private = |found: &ResolvedSocketAddrs| found.iter().any(|it| is_private(it.ip()));
        if self.only_public && found.as_ref().map_or(proxy.is_none(), is_private) {
            return Err(Error::Io(io::Error::other(NotPublic)));
        }
        let Some(proxy) = proxy else { return self.allowed(&found?) };
        // The proxy may pick any of the addresses.
        let found = found.unwrap_or_else(|_| self.empty());
        if let Some(target) = found.iter().find(|target| !self.guard.allows(**target)) {
            return Err(refusal(target));
        }
        look_up(&format!("http://{proxy}").parse().map_err(io::Error::other)?)
    }
}
