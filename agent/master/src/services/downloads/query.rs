//! `http.query` over HTTPS, which a minion cannot speak. It has the address checks of a download.

use std::{cell::RefCell, collections::VecDeque, io::Read, rc::Rc};

use skosh_api::{
    http::{MAX_BODY, Query, Reply, Terms},
    plan::Hash,
};
use skosh_data::{output::python_str, value::Value};
use skosh_host::settings::FileSettings;
use ureq::http::Request;

use super::{DownloadError, client};
use crate::{
    hub::MinionRequest,
    services::{Error, Services, pool::Pool, sha256},
};

/// How many queries run at once.
const THREADS: usize = 8;
/// How many of the latest queries that may change something are remembered, so that none is repeated.
pub(super) const MAX_REMEMBERED: usize = 4096;

pub(in crate::services) struct Queries {
    pool: Pool,
    sent: RefCell<VecDeque<Hash>>,
}

impl Default for Queries {
    fn default() -> Self {
        Self { pool: Pool::new(THREADS), sent: RefCell::default() }
    }
}

impl Queries {
    /// A minion asks again after a reconnect, and only a query that reads can safely be sent twice.
    pub(super) fn admit(&self, minion: &str, query: &Query) -> Result<(), Error> {
        if matches!(&query.method[..], "GET" | "HEAD") {
            return Ok(());
        }
        let mut sent = self.sent.borrow_mut();
        let key = sha256(format!("{minion}\n{}", query.id).as_bytes());
        if sent.contains(&key) {
            return Err(Error::QueryRepeated);
        } else if sent.len() == MAX_REMEMBERED {
            sent.pop_front();
        }
        sent.push_back(key);
        Ok(())
    }
}

pub(in crate::services) async fn query(
    services: Rc<Services>,
    asked: MinionRequest,
) -> Result<Value, Error> {
    let query = Query::from_value(&asked.body).ok_or(Error::Malformed)?;
    services.queries.admit(&asked.minion, &query)?;
    super::check_authorities(&services).await?;
    let (setup, terms) = (services.setup(), Terms::from_value(&asked.body));
    let work = move || Ok(send(&setup.settings.files, query, terms)?.into_value());
    super::reply(&services, &asked, services.queries.pool.run(&asked.minion, work).await)
}

pub(super) fn send(
    settings: &FileSettings,
    query: Query,
    terms: Terms,
) -> Result<Reply, DownloadError> {
    let Query { method, url, headers, body, timeout, .. } = query;
    // The query of a URL often holds a secret.
    let shown = url.split('?').next().unwrap_or_default();
    let failed = |why: &dyn ToString| DownloadError::new(shown, why.to_string());
    if !url.starts_with("https://") {
        return Err(failed(&"it queries only https URLs for a minion"));
    }
    let mut request = Request::builder().method(&method[..]).uri(&url);
    for (name, value) in headers.iter() {
        request = request.header(python_str(name), python_str(value));
    }
    let request = request.body(()).map_err(|error| failed(&error))?;
    let agent = client::agent(settings, &terms, timeout);
    let response = match body {
        Some(body) => agent.run(request.map(|()| body)),
        None => agent.run(request),
    };
    let (head, body) = response.map_err(|error| client::failure(shown, &error))?.into_parts();
    let reason = head.status.canonical_reason().unwrap_or("Unknown").into();
    let mut reply = Reply { status: head.status.as_u16().into(), reason, ..Reply::default() };
    for (name, value) in &head.headers {
        reply.add_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
    }
    match body.into_reader().take(MAX_BODY as u64 + 1).read_to_end(&mut reply.body) {
        Ok(..=MAX_BODY) => Ok(reply),
        Ok(_) => Err(failed(&format!("the body is longer than {MAX_BODY} bytes"))),
        Err(error) => Err(failed(&error)),
    }
}
