//! The functions of `certutil`. They call Windows itself, whose program of that name prints in the
//! machine's language.

use skosh_data::{text::quoted, value::Value};
use skosh_os::certificates::{Certificate, Store};

use crate::{
    job::{FunctionResult, JobContext, ok, plain_word},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{
        Error,
        files::{self, Content},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("certutil.add_store", Blocking(|job| change(job, true))),
    ("certutil.del_store", Blocking(|job| change(job, false))),
    ("certutil.get_cert_serial", Blocking(|job| ok(given(job, "cert_file")?.serial()))),
    ("certutil.get_stored_cert_serials", Blocking(stored_serials)),
];

const PEM_START: &str = "-----BEGIN CERTIFICATE";

pub(super) fn read(job: &JobContext, url: &str, env: &str) -> Result<Certificate, Error> {
    let name = files::redacted(url);
    let found = Content::find(job, url, env)?;
    let bytes = found.ok_or_else(|| format!("Certificate file not found: {name}"))?.read(job)?;
    // PEM is text, which Windows tools may save with a byte-order mark or as UTF-16.
    let text = skosh_os::decode_output(&bytes);
    let pem = text.find(PEM_START).and_then(|start| text.get(start..));
    if pem.is_some_and(|pem| pem.matches(PEM_START).count() > 1) {
        let refusal = format!("A file with several certificates is not supported: {name}");
        return Err(Error::unsupported(refusal));
    }
    let certificate = Certificate::parse(pem.map_or(&bytes, str::as_bytes));
    Ok(certificate.ok_or_else(|| format!("Invalid certificate file: {name}"))?)
}

pub(super) fn open(name: &str, for_change: bool) -> Result<Store, Error> {
    let store = Store::open(plain_word("store", name)?, for_change);
    Ok(store.map_err(|error| format!("Cannot open the store {}: {error}", quoted(name)))?)
}

pub(super) fn put(store: &str, certificate: &Certificate, adds: bool) -> Result<(), Error> {
    let opened = open(store, true)?;
    let done = if adds { opened.add(certificate) } else { opened.remove(certificate) };
    Ok(done.map_err(|error| format!("Cannot change the store {}: {error}", quoted(store)))?)
}

fn text(job: &JobContext, name: &str) -> String {
    job.arguments.text(name).unwrap_or_default()
}

fn given(job: &JobContext, name: &str) -> Result<Certificate, Error> {
    read(job, &text(job, name), &text(job, "saltenv"))
}

fn change(job: &JobContext, adds: bool) -> FunctionResult {
    let (certificate, store) = (given(job, "source")?, text(job, "store"));
    let returns_code = job.arguments.flag("retcode")?;
    put(&store, &certificate, adds)?;
    let place = if adds { "in" } else { "not in" };
    let said = format!("Certificate {} is {place} the store {store}", certificate.serial());
    if returns_code { ok(0) } else { ok(said) }
}

fn stored_serials(job: &JobContext) -> FunctionResult {
    ok(open(&text(job, "store"), false)?.serials().into_iter().collect::<Value>())
}
