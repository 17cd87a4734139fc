//! One HTTP request, which goes to no address that only the master can reach.
//!
//! The check sits in the resolver. So it sees the very addresses that are then dialled, for the
//! first request and for each redirect, and a name that changes its answer gains nothing.

use std::{
    fs, io,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use rustls::crypto::CryptoProvider;
use skosh_api::http::MAX_HEAD;
use skosh_host::settings::{AllowLocal, FileSettings};
use ureq::{
    Agent, Body, Error,
    config::Config,
    http::Uri,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

use super::DownloadError;

pub(super) const MAX_REDIRECTS: u32 = 10;
/// How long a name, a connection or the next bytes may take.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// Where Linux distributions and macOS keep the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Over IPv6, Amazon's and Google's instance metadata is not at a link-local address.
const METADATA: [Ipv6Addr; 2] = [
    Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254),
    Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254),
];

pub(super) fn agent(
    settings: &FileSettings,
    url: &str,
    limit: Duration,
    redirects: u32,
) -> Result<Agent, DownloadError> {
    let is_https = url.starts_with("https://");
    // A plain URL needs the authorities only if it leads on to https, which then fails by itself.
    let roots = match authorities(settings.ca_bundle.as_deref()) {
        Err(why) if is_https => return Err(DownloadError::new(url, why)),
        roots => roots.unwrap_or_else(|_| RootCerts::new_with_certs(&[])),
    };
    let tls =
        TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography()).root_certs(roots);
    let config = Config::builder()
        .tls_config(tls.build())
        .https_only(is_https)
        // A proxy would resolve the name itself, past the check.
        .proxy(None)
        .max_redirects(redirects)
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_response_header_size(MAX_HEAD)
        .user_agent(concat!("skosh/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(limit))
        .timeout_resolve(Some(MAX_SILENCE))
        .timeout_connect(Some(MAX_SILENCE))
        .timeout_per_read(Some(MAX_SILENCE));
    let guard = Guard(settings.download_allow_local.clone());
    Ok(Agent::with_parts(config.build(), DefaultConnector::new(), guard))
}

pub(super) fn get(
    settings: &FileSettings,
    url: &str,
    limit: Duration,
) -> Result<Body, DownloadError> {
    match agent(settings, url, limit, MAX_REDIRECTS)?.get(url).call() {
        Ok(response) if response.status().is_success() => Ok(response.into_body()),
        Ok(response) => {
            Err(DownloadError::new(url, format!("HTTP {}", response.status().as_u16())))
        }
        Err(Error::RequireHttpsOnly(_)) => {
            Err(DownloadError::new(url, "it redirects from https to http"))
        }
        Err(Error::Io(error)) => Err(DownloadError::new(url, error)),
        Err(error) => Err(DownloadError::new(url, error)),
    }
}

#[expect(deprecated, reason = "it has no post-quantum key exchange, but is small and cross-builds")]
pub(super) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn authorities(bundle: Option<&Path>) -> io::Result<RootCerts> {
    let bundle = bundle.or_else(|| SYSTEM_BUNDLES.iter().map(Path::new).find(|path| path.exists()));
    let bundle = bundle.ok_or_else(|| {
        io::Error::other("it trusts no authority; install ca-certificates, or set `ca_bundle`")
    })?;
    let pem = fs::read(bundle)
        .map_err(|error| io::Error::other(format!("{}: {error}", bundle.display())))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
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

impl Resolver for Guard {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let found = DefaultResolver::default().resolve(uri, config, timeout)?;
        let mut allowed = self.empty();
        found
            .iter()
            .filter(|target| self.allows(**target))
            .for_each(|target| allowed.push(*target));
        match found.first() {
            Some(target) if allowed.is_empty() => Err(Error::Io(io::Error::other(format!(
                "{target} is a loopback or link-local address; list it in `download_allow_local` to allow it"
            )))),
            _ => Ok(allowed),
        }
    }
}
