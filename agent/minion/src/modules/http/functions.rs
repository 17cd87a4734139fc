//! The functions of `http`.

use std::time::{Duration, Instant};

use skosh_api::http::Reply;
use skosh_data::{
    encoding::Encoding,
    json,
    value::{Map, Value},
    yaml,
};

use super::request::Request;
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{Bound, invalid, text},
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::files,
};

pub(super) const BODIES: FunctionBodies = &[
    ("http.query", Blocking(|job| ok(query(job)?))),
    ("http.wait_for_successful_query", Blocking(wait_for_successful_query)),
];

/// The pause between tries if none is given. Salt makes none.
pub(super) const DEFAULT_INTERVAL: Duration = Duration::from_millis(500);

fn wait_for_successful_query(job: &JobContext) -> FunctionResult {
    let (started, patience) = (Instant::now(), job.arguments.seconds("wait_for")?);
    let interval = job.arguments.seconds("request_interval")?.unwrap_or(DEFAULT_INTERVAL);
    loop {
        let result = query(job)?;
        if result.get("error").is_none() || Some(started.elapsed()) > patience {
            return ok(result);
        }
        job.sleep(interval)?;
    }
}

fn query(job: &JobContext) -> Result<Map, Failure> {
    let (given, mut result) = (&job.arguments, Map::new());
    let mut request = Request::new(given, &text(given.get("url")))?;
    let copy = given.text("text_out").map(|path| files::absolute(&path)).transpose()?;
    let (test, wants_status) = (given.flag("test")?, given.flag("status")?);
    if test {
        let Some(url) = given.text("test_url") else { return Ok(result) };
        request = Request::new(given, &url)?;
        result.insert("test", true);
    }
    let reply = match request.send(job)? {
        Ok(reply) => reply,
        Err(why) => {
            result.0.extend(wants_status.then(|| ("status".into(), 0.into())));
            result.insert("error", why.to_string());
            return Ok(result);
        }
    };
    let body = body(given, &reply)?;
    result.insert("body", body.clone());
    let has_failed = !(200..300).contains(&reply.status) && given.flag("raise_error")?;
    if wants_status || has_failed {
        result.insert("status", reply.status);
    }
    if has_failed {
        result.insert("error", format!("HTTP {}: {}", reply.status, reply.reason));
        return Ok(result);
    }
    if let Some(path) = copy.filter(|_| !test) {
        files::write(&path, body.as_bytes().unwrap_or_default())?;
    }
    let data = given.flag("decode")?.then(|| decode(given, &reply, &text(&body))).transpose()?;
    if given.flag("text")? || data == Some(None) {
        result.insert("text", body);
    }
    result.0.extend(data.flatten().map(|data| ("dict".into(), data)));
    if given.flag("headers")? {
        result.insert("headers", reply.headers);
    }
    Ok(result)
}

/// The body as text in the character set that it names, or as bytes if it is no text.
fn body(given: &Bound, reply: &Reply) -> Result<Value, Failure> {
    if let Some(coding) = reply.header("Content-Encoding").filter(|it| *it != "identity") {
        let why = format!("A body with the Content-Encoding '{coding}' is not supported by Skosh");
        return Err(Failure::from(why).unsupported());
    }
    let kind = reply.header("Content-Type").unwrap_or_default().to_ascii_lowercase();
    let named = kind.strip_prefix("text/").and_then(|kind| kind.split_once("charset="));
    let name = named.and_then(|(_, name)| name.trim_start_matches('"').split([';', '"']).next());
    let text = match name.and_then(|name| Encoding::named(name).ok()) {
        Some((encoding, _)) => encoding.decode(&reply.body),
        None if given.flag("decode_body")? => String::from_utf8(reply.body.clone()).ok(),
        None => None,
    };
    Ok(text.map_or_else(|| Value::Bytes(reply.body.clone()), Value::Str))
}

/// The data that the body holds, or `None` for plain text.
fn decode(given: &Bound, reply: &Reply, body: &str) -> Result<Option<Value>, Failure> {
    let mut kind = text(given.get("decode_type"));
    if kind == "auto" {
        let announced = reply.header("Content-Type").unwrap_or("json");
        let known = ["xml", "json", "yaml"].into_iter().find(|kind| announced.contains(kind));
        kind = known.unwrap_or("plain").into();
    }
    let data = match &kind[..] {
        "plain" => return Ok(None),
        "json" => json::parse_output(body).map_err(|error| error.to_string()),
        "yaml" => yaml::load(body).map_err(|error| error.to_string()),
        "xml" => return Err(Failure::from("Decoding XML is not supported by Skosh").unsupported()),
        _ => return Err(invalid("decode_type", "must be auto, json, yaml or plain")),
    };
    Ok(Some(data.map_err(|why| format!("The body is not {kind}: {why}"))?))
}
