//! The parts of a URL that a query needs.

use std::net::IpAddr;

use skosh_data::{text::quoted, value::Value};

use crate::{
    job::{Failure, arguments::text},
    system::files::redacted,
};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Url {
    pub is_secure: bool,
    /// What stood before an `@`.
    pub credentials: Option<String>,
    /// The host with its port, as it was written.
    pub authority: String,
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: u16,
    /// The path and the query.
    pub target: String,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self, Failure> {
        Self::split(url)
            .ok_or_else(|| format!("{} is not an http or https URL", quoted(&redacted(url))).into())
    }

    fn split(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split('#').next()?.split_once("://")?;
        let is_secure = scheme.eq_ignore_ascii_case("https");
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (credentials, authority) = match authority.rsplit_once('@') {
            Some((credentials, authority)) => (Some(credentials.into()), authority),
            None => (None, authority),
        };
        let (host, port) = match authority.rsplit_once(':').filter(|it| !it.1.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (authority, if is_secure { 443 } else { 80 }),
        };
        let is_valid = (is_secure || scheme.eq_ignore_ascii_case("http"))
            && !host.is_empty()
            && authority.bytes().all(|byte| byte.is_ascii_graphic())
            && !url.contains(char::is_control);
        let slash = if target.starts_with('/') { "" } else { "/" };
        is_valid.then(|| Self {
            is_secure,
            credentials,
            authority: authority.into(),
            host: host.trim_matches(['[', ']']).into(),
            port,
            target: format!("{slash}{}", escape(target, |byte| byte.is_ascii_graphic())),
        })
    }

    pub(super) fn origin(&self) -> String {
        format!("http{}://{}", if self.is_secure { "s" } else { "" }, self.authority)
    }

    /// Whether it names the machine that sends the request, whichever that is.
    pub(super) fn is_loopback(&self) -> bool {
        let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        self.host.parse().is_ok_and(is_own) || self.host.eq_ignore_ascii_case("localhost")
    }

    /// Where the `Location` of a redirect leads from here.
    pub(super) fn follow(&self, location: &str) -> Result<Self, Failure> {
        let (origin, path) = (self.origin(), self.target.split('?').next().unwrap_or_default());
        let has_scheme = location.split_once("://").is_some_and(|it| !it.0.contains(['/', '?']));
        let base = match location.as_bytes() {
            _ if has_scheme => String::new(),
            [b'/', b'/', ..] => if self.is_secure { "https:" } else { "http:" }.into(),
            [b'/', ..] => origin,
            [b'?', ..] => origin + path,
            _ => return Self::parse(&(origin + &beside(path, location))),
        };
        Self::parse(&(base + location))
    }
}

/// The path that a relative one leads to from the folder of `path`.
fn beside(path: &str, mut relative: &str) -> String {
    let parent = |path| str::rsplit_once(path, '/').map_or("", |(parent, _)| parent);
    let mut folder = parent(path);
    while let Some((step @ ("." | ".."), rest)) = relative.split_once('/') {
        (folder, relative) = (if step == ".." { parent(folder) } else { folder }, rest);
    }
    format!("{folder}/{relative}")
}

fn escape(text: &str, is_kept: fn(u8) -> bool) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if is_kept(byte) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    escaped
}

/// Fields as a form sends them, which is Python's `urlencode`.
pub(super) fn form(fields: &[(Value, Value)]) -> String {
    let word = |value| {
        let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-~ ".contains(&byte);
        escape(&text(value), is_kept).replace(' ', "+")
    };
    let fields = fields.iter().map(|(name, value)| format!("{}={}", word(name), word(value)));
    fields.collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_relative_to_its_url() {
        let url = Url::parse("http://ann:pw@[::1]:81/a/b c?d=/e#f").unwrap();
        assert_eq!((&url.host[..], url.port, &url.target[..]), ("::1", 81, "/a/b%20c?d=/e"));
        for (location, whole) in [
            ("x", "http://[::1]:81/a/x"),
            ("./../../x", "http://[::1]:81/x"),
            ("?y", "http://[::1]:81/a/b%20c?y"),
            ("/z?to=http://b", "http://[::1]:81/z?to=http://b"),
            ("//till", "http://till/"),
            ("https://till:1?q", "https://till:1/?q"),
        ] {
            let next = url.follow(location).unwrap();
            assert_eq!(next.origin() + &next.target, whole);
        }
        for wrong in ["till/a", "ftp://till", "http://", "http://a:b/", "http://a/\r\nX: y"] {
            assert!(Url::parse(wrong).is_err(), "{wrong}");
        }
    }
}
