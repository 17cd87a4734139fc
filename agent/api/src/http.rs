//! One exchange of `http.query`. A minion makes it itself over plain HTTP, and asks its master for
//! one over HTTPS: the body of the request [`QUERY`] is a [`Query`], and the reply is a [`Reply`].

use std::time::Duration;

use skosh_data::{
    map,
    value::{Map, Value},
};

pub const QUERY: &str = "http.query";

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
