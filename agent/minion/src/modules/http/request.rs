//! Makes a request of a function's arguments, and follows its redirects.

use std::sync::atomic::{AtomicUsize, Ordering};

use skosh_api::{
    http::{MAX_BODY, MAX_HEAD, MAX_TIME, QUERY, Query, Reply, Terms},
    url::{self, Url},
};
use skosh_data::{
    text::quoted,
    value::{Map, Value},
};

use crate::{
    build_info,
    job::{
        Failure, JobContext,
        arguments::{Bound, invalid, text},
    },
    system::{
        files,
        web::{self, Fetched},
    },
};

/// The most redirects that are followed. It is Salt's figure.
pub(in crate::modules) const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub(super) struct Request {
    url: Url,
    query: Query,
    terms: Terms,
}

fn no_url(url: &str) -> Failure {
    format!("{} is not an http or https URL", quoted(&files::redacted(url))).into()
}

fn is_token(word: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !word.is_empty() && word.bytes().all(is_plain)
}

fn remove(headers: &mut Map, name: &str) {
    headers.0.retain(|(other, _)| !text(other).eq_ignore_ascii_case(name));
}

fn set(headers: &mut Map, name: &str, value: &str) -> Result<(), Failure> {
    if !is_token(name) || value.contains(|it: char| it.is_control() && it != '\t') {
        return Err(format!("The header {} is not one line of HTTP", quoted(name)).into());
    }
    remove(headers, name);
    headers.insert(name, value);
    Ok(())
}

fn headers(given: &Bound, url: &Url, is_post: bool) -> Result<Map, Failure> {
    let mut all = Map::new();
    let agent = given.text("agent").unwrap_or(format!("skosh/{}", build_info::version()));
    set(&mut all, "User-Agent", &agent)?;
    if is_post {
        set(&mut all, "Content-Type", "application/x-www-form-urlencoded")?;
    }
    for (name, value) in fields(given, "header_dict")? {
        set(&mut all, &text(name), &text(value))?;
    }
    let lines = given.get("header_list");
    for line in lines.as_list().unwrap_or(std::slice::from_ref(lines)).iter().map(text) {
        if let Some((name, value)) = line.split_once(':') {
            set(&mut all, name.trim(), value.trim())?;
        }
    }
    let password = given.text("password").unwrap_or_default();
    let login = given.text("username").map(|name| format!("{name}:{password}"));
    if let Some(login) = url.credentials.clone().or(login) {
        set(&mut all, "Authorization", &Url::basic(&login))?;
    }
    // The length is always that of the body which is sent.
    remove(&mut all, "Content-Length");
    Ok(all)
}

fn fields<'a>(given: &'a Bound, name: &str) -> Result<&'a [(Value, Value)], Failure> {
    match given.get(name) {
        Value::Nil => Ok(&[]),
        Value::Map(map) => Ok(&map.0),
        _ => Err(invalid(name, "must be a map")),
    }
}

fn body(given: &Bound) -> Result<Option<Vec<u8>>, Failure> {
    Ok(match (given.text("data_file"), given.get("data")) {
        (Some(path), _) => Some(files::read(&files::absolute(&path)?)?),
        (None, Value::Nil) => None,
        (None, Value::Map(map)) => Some(url::form(&map.0).into()),
        (None, other) => Some(other.as_bytes().map_or_else(|| text(other).into(), Into::into)),
    })
}

impl Request {
    pub(super) fn new(given: &Bound, url: &str) -> Result<Self, Failure> {
        let mut url = Url::parse(url).ok_or_else(|| no_url(url))?;
        let parameters = url::form(fields(given, "params")?);
        if !parameters.is_empty() {
            url.target +=
                &format!("{}{parameters}", if url.target.contains('?') { '&' } else { '?' });
        }
        let method = given.text("method").filter(|method| is_token(method));
        let method = method.ok_or_else(|| invalid("method", "must be one word, such as POST"))?;
        let (headers, body) = (headers(given, &url, method == "POST")?, body(given)?);
        if body.as_ref().is_some_and(|body| body.len() > MAX_BODY) {
            return Err(invalid("data", &format!("is longer than {MAX_BODY} bytes")));
        } else if Value::from(headers.clone()).encode().len() + url.target.len() > MAX_HEAD {
            return Err(format!("The URL and the headers are longer than {MAX_HEAD} bytes").into());
        }
        let timeout = given.seconds("timeout")?.filter(|it| !it.is_zero());
        let timeout = timeout.map_or(MAX_TIME, |timeout| timeout.min(MAX_TIME));
        let trusts_any_certificate = given.choice("verify_ssl")? == Some(false);
        let terms = Terms { trusts_any_certificate, ..Terms::default() };
        Ok(Self { url, query: Query { method, headers, body, timeout, ..Query::default() }, terms })
    }

    /// The inner error says why no server answered.
    pub(super) fn send(mut self, job: &JobContext) -> Result<Result<Reply, Failure>, Failure> {
        let mut redirects = 0;
        loop {
            let outcome = self.exchange(job);
            job.check_running()?;
            let Ok(reply @ Reply { status: 301..=303 | 307 | 308, .. }) = &outcome else {
                return Ok(outcome);
            };
            match reply.header("Location").filter(|_| redirects < MAX_REDIRECTS) {
                Some(location) => self.redirect(reply.status, location)?,
                None => return Ok(outcome),
            }
            redirects += 1;
        }
    }

    fn exchange(&self, job: &JobContext) -> Result<Reply, Failure> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let here = &mut |_| {
            let (reply, body) = web::exchange(job, &self.url, &self.query, &self.terms)?;
            Ok(Reply { body: body.into_bytes(MAX_BODY)?, ..reply })
        };
        if !self.url.is_secure {
            return here(true).map_err(|error: web::Error| error.to_string().into());
        }
        let ask = &mut |terms: Map| {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let id = format!("{}-{count}", skosh_host::clock::wall().0);
            let query =
                Query { id, url: self.url.origin() + &self.url.target, ..self.query.clone() };
            job.ask_master(QUERY, web::with_keys(query.into_value(), terms))
        };
        match web::from_either_side(job, &self.url, &self.terms, ask, here)?? {
            Fetched::Here(reply) => Ok(reply),
            Fetched::ByMaster(reply) => {
                Reply::from_value(&reply).ok_or("the master's reply cannot be read".into())
            }
        }
    }

    fn redirect(&mut self, status: u32, location: &str) -> Result<(), Failure> {
        let (next, Query { method, headers, body, .. }) =
            (self.url.follow(location).ok_or_else(|| no_url(location))?, &mut self.query);
        if next.origin() != self.url.origin() {
            ["Authorization", "Cookie", "Host"].iter().for_each(|name| remove(headers, name));
        }
        if status == 303 && method != "HEAD" || status < 303 && method == "POST" {
            (*method, *body) = ("GET".into(), None);
            remove(headers, "Content-Type");
        }
        self.url = next;
        Ok(())
    }
}
