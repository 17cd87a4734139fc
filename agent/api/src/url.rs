//! The parts of a URL that a request needs, and where a download's redirects lead.

use base64ct::{Base64, Encoding};
use skosh_data::{output::python_str, value::Value};

/// How many redirects a download follows.
pub const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Url {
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
    /// `None` unless it is an http or https URL.
    pub fn parse(url: &str) -> Option<Self> {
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

    pub fn origin(&self) -> String {
        format!("http{}://{}", if self.is_secure { "s" } else { "" }, self.authority)
    }

    /// Whether a password that was given for `first` may go here too: to the same place, or to the
    /// same host by https.
    fn is_as_safe_as(&self, first: &Self) -> bool {
        let is_upgrade = (first.port, self.port, self.is_secure) == (80, 443, true);
        self.host.eq_ignore_ascii_case(&first.host) && (self.port == first.port || is_upgrade)
    }

    /// The value of the header `Authorization` for a `NAME:PASSWORD`.
    pub fn basic(login: &str) -> String {
        format!("Basic {}", Base64::encode_string(login.as_bytes()))
    }

    /// Where the `Location` of a redirect leads from here.
    pub fn follow(&self, location: &str) -> Option<Self> {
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

/// A download's way from the URL that was asked for to the one that has the file.
pub struct Redirects {
    first: Url,
    /// Where the next request goes.
    pub url: Url,
    pub count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoFile {
    #[error("HTTP {0}")]
    Status(u32),
    #[error("it redirects to no http or https URL")]
    NoUrl,
    #[error("it redirects from https to http")]
    NotSecure,
    #[error("too many redirects")]
    TooMany,
}

impl Redirects {
    pub fn new(url: Url) -> Self {
        Self { first: url.clone(), url, count: 0 }
    }

    /// The header `Authorization` for the next request. A password never follows to another host.
    pub fn authorization(&self) -> Option<String> {
        let inherited =
            self.first.credentials.as_ref().filter(|_| self.url.is_as_safe_as(&self.first));
        self.url.credentials.as_ref().or(inherited).map(|login| Url::basic(login))
    }

    /// Takes the head of a response, and returns whether its body is the file.
    pub fn has_arrived(&mut self, status: u32, location: Option<&str>) -> Result<bool, NoFile> {
        let next = match (status, location) {
            (200..=299, _) => return Ok(true),
            (301..=303 | 307 | 308, Some(location)) => self.url.follow(location),
            _ => return Err(NoFile::Status(status)),
        };
        (self.url, self.count) = (next.ok_or(NoFile::NoUrl)?, self.count + 1);
        match self.first.is_secure && !self.url.is_secure {
            true => Err(NoFile::NotSecure),
            false if self.count > MAX_REDIRECTS => Err(NoFile::TooMany),
            false => Ok(false),
        }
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
pub fn form(fields: &[(Value, Value)]) -> String {
    let word = |value| {
        let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-~ ".contains(&byte);
        escape(&python_str(value), is_kept).replace(' ', "+")
    };
    let fields = fields.iter().map(|(name, value)| format!("{}={}", word(name), word(value)));
    fields.collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_follows_a_redirect_only_to_the_same_host() {
        for (location, follows) in [
            ("/b", true),
            ("http://SHOP:80/b", true),
            ("https://shop/b", true),
            ("http://shop:81/b", false),
            ("http://other/b", false),
        ] {
            let mut way = Redirects::new(Url::parse("http://ann:pw@shop/a").unwrap());
            assert_eq!(way.has_arrived(302, Some(location)), Ok(false));
            assert_eq!(
                way.authorization().as_deref(),
                follows.then_some("Basic YW5uOnB3"),
                "{location}"
            );
        }
    }

    #[test]
    fn a_redirect_is_relative_to_its_url() {
        let url = Url::parse("http://ann:pw@[::1]:81/a/b c?d=/e#f").unwrap();
        assert_eq!((&url.host[..], url.port, &url.target[..]), ("::1", 81, "/a/b%20c?d=/e"));
        for (location, whole) in [
            ("x", "http://[::1]:81/a/x"),
            ("./../../x", "http://[::1]:81/x"),
            ("?y", "http://[::1]:81/a/b%20c?y"),
            ("/z?to=http://b", "http://[::1]:81/z?to=http://b"),
            ("/é", "http://[::1]:81/%C3%A9"),
            ("//till", "http://till/"),
            ("https://till:1?q", "https://till:1/?q"),
        ] {
            let next = url.follow(location).unwrap();
            assert_eq!(next.origin() + &next.target, whole);
        }
        for wrong in ["till/a", "ftp://till", "http://", "http://a:b/", "http://a/\r\nX: y"] {
            assert!(Url::parse(wrong).is_none(), "{wrong}");
        }
    }
}
