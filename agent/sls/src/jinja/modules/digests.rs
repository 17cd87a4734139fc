//! `hashutil`, apart from the functions that read or write the minion's files.

use super::{Function, as_filter};
use crate::jinja::{
    error::{Result, fail},
    filters,
    python::{Arguments, Value},
};

/// Python's `encodebytes` ends a line after this many characters.
const BASE64_LINE: usize = 76;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "hashutil.digest" => |_, arguments| {
            let [text, kind] = arguments.bind(["instr", "checksum"])?;
            match kind.text_or("md5")? {
                kind @ ("md5" | "sha256" | "sha512") => {
                    filters::digest(kind, text.value()?.expect_bytes()?)
                }
                other => fail!("Hash func '{other}' is not supported."),
            }
        },
        "hashutil.md5_digest" => |_, it| as_filter("md5", "instr", it),
        "hashutil.sha256_digest" => |_, it| as_filter("sha256", "instr", it),
        "hashutil.sha512_digest" => |_, it| as_filter("sha512", "instr", it),
        "hashutil.base64_b64encode" => |_, it| as_filter("base64_encode", "instr", it),
        "hashutil.base64_encodestring" => |_, it| base64_lines(it),
        "hashutil.base64_b64decode" | "hashutil.base64_decodestring" => {
            |_, it| as_filter("base64_decode", "instr", it)
        }
        "hashutil.hmac_signature" => |_, it| as_filter("hmac", "string", it),
        "hashutil.hmac_compute" => |_, it| as_filter("hmac_compute", "string", it),
        _ => return None,
    })
}

fn base64_lines(arguments: Arguments) -> Result<Value> {
    let encoded = as_filter("base64_encode", "instr", arguments)?;
    let lines = encoded.expect_bytes()?.chunks(BASE64_LINE);
    Ok(lines.map(|line| String::from_utf8_lossy(line) + "\n").collect::<String>().into())
}
