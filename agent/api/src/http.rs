//! Fetching from the web: which side does it, and one exchange of `http.query`.
//!
//! A URL means what it means on the minion. So the minion itself fetches from a [private](is_private)
//! address, with its master doing the TLS over a [`TLS`] stream. It leaves other addresses to the
//! master, with `file.stat`, or with [`QUERY`], whose body is a [`Query`] and whose reply is a
//! [`Reply`]. Both bodies also have the keys of [`Terms`].

use std::{net::IpAddr, time::Duration};

use skosh_data::{
    map,
    value::{Map, Value},
};

pub const QUERY: &str = "http.query";

/// The stream over which the master speaks TLS for a connection that the minion has made. Its body
/// has the `host`, and the keys of [`Terms`]. Its records are [`PLAIN`] or [`CIPHER`].
pub const TLS: &str = "tls";
/// What the minion and the server say to each other.
pub const PLAIN: u8 = 0;
/// What travels on the minion's connection to the server.
pub const CIPHER: u8 = 1;
/// How many bytes of a [`TLS`] stream each end takes ahead of its reader.
pub const TLS_CAPACITY: usize = 512 << 10;

/// The one key of the reply to [`Terms::only_public`], if the URL leads to no public address.
pub const NOT_PUBLIC: &str = "not_public";

/// Whether an address can mean another machine at each site.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_shared = matches!(v4.octets(), [0, ..] | [100, 64..128, ..]);
            v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_shared
        }
        IpAddr::V6(v6) => {
            v6.is_unique_local()
                || v6.is_loopback()
                || v6.is_unicast_link_local()
                || v6.is_unspecified()
        }
    }
}

/// How a URL is to be fetched. The first release sends none of it, and gets the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Terms {
    /// Salt's `verify_ssl: False`.
    pub trusts_any_certificate: bool,
    /// The `source_hash` in hexadecimal. An earlier download that has it will do.
    pub checksum: Option<String>,
    /// Whether the master must leave the URL to the minion unless its address is public.
    pub only_public: bool,
}

/// The key of a body that holds a warning for the job's operator: the minion tried the URL in vain.
pub const WARNING: &str = "warning";

impl Terms {
    pub fn add_to(&self, body: &mut Map) {
        body.insert("verify_ssl", !self.trusts_any_certificate);
        body.insert("checksum", self.checksum.clone());
        body.insert("only_public", self.only_public);
    }

    pub fn from_value(body: &Value) -> Self {
        Self {
            trusts_any_certificate: body.get("verify_ssl") == Some(&false.into()),
            // No digest is longer than SHA-512's.
            checksum: text(body, "checksum").filter(|hex| hex.len() <= 128),
            only_public: body.get("only_public") == Some(&true.into()),
        }
    }
}

/// The longest body, in either direction.
pub const MAX_BODY: usize = 512 << 10;
/// The most bytes of headers, in either direction.
pub const MAX_HEAD: usize = 64 << 10;
/// The longest that one exchange may take.
pub const MAX_TIME: Duration = Duration::from_secs(120);

/// It follows no redirect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// This differs for each of a minion's queries, so that one which arrives twice is known.
    pub id: String,
    pub method: String,
    pub url: String,
    /// The names and the values are text.
    pub headers: Map,
    pub body: Option<Vec<u8>>,
    pub timeout: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub status: u32,
    /// The words after the status, such as `Not Found`.
    pub reason: String,
    pub headers: Map,
    pub body: Vec<u8>,
}

fn text(value: &Value, key: &str) -> Option<String> {
    Some(value.get(key)?.as_str()?.into())
}

impl Query {
    pub fn into_value(self) -> Value {
        map! {
            "id" => self.id, "method" => self.method, "url" => self.url, "headers" => self.headers,
            "body" => self.body.map(Value::Bytes), "timeout_ms" => self.timeout.as_millis() as i64,
        }
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        let timeout = Duration::from_millis(value.get("timeout_ms")?.as_int()?.try_into().ok()?);
        Some(Self {
            id: text(value, "id")?,
            method: text(value, "method")?,
            url: text(value, "url")?,
            headers: value.get("headers")?.as_map()?.clone(),
            body: value.get("body").and_then(Value::as_bytes).map(Into::into),
            timeout: timeout.min(MAX_TIME),
        })
    }
}

impl Reply {
    /// Adds a header as Salt reports it: each word of the name has a capital, and a name that comes
    /// again joins its values with commas.
    pub fn add_header(&mut self, name: &str, value: &str) {
        let mut name = name.trim().to_ascii_lowercase().into_bytes();
        for word in name.split_mut(|byte| *byte == b'-') {
            word.iter_mut().take(1).for_each(u8::make_ascii_uppercase);
        }
        let (name, value) = (String::from_utf8_lossy(&name), value.trim());
        let joined = self.header(&name).map_or(value.into(), |first| format!("{first},{value}"));
        self.headers.insert(&*name, joined);
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.as_str()
    }

    pub fn into_value(self) -> Value {
        map! {
            "status" => self.status, "reason" => self.reason, "headers" => self.headers,
            "body" => Value::Bytes(self.body),
        }
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        Some(Self {
            status: value.get("status")?.as_int()?.try_into().ok()?,
            reason: text(value, "reason")?,
            headers: value.get("headers")?.as_map()?.clone(),
            body: value.get("body")?.as_bytes()?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_private_addresses_are_those_that_each_site_can_have() {
        let is_it = |address: &&str| is_private(address.parse().unwrap());
        let private = "10.0.0.1 172.31.0.1 192.168.1.10 100.64.0.1 127.0.0.1 169.254.0.1 0.0.0.0 \
                       ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1";
        assert_eq!(private.split(' ').find(|it| !is_it(it)), None);
        assert_eq!("172.32.0.1 100.128.0.1 192.0.2.1 2001:db8::1".split(' ').find(is_it), None);
    }
}
