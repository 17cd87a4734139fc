//! The minion's side of `skosh-cp` and `salt-cp`.

use std::{io::Read, path::Path};

use base64ct::{Base64, Encoding};
use skosh_data::value::{Map, Value};

use crate::{
    job::{
        FunctionResult, JobContext, Return,
        arguments::{invalid, text},
        ok,
    },
    system::{
        files,
        files::{Attributes, Draft, Place, shown},
    },
};

/// The most bytes that one piece may unpack to.
const MAX_CHUNK: u64 = 8 << 20;

/// The return has Salt's shape, in which a file that was not written is `False`.
pub(super) fn recv(job: &JobContext) -> FunctionResult {
    let sent = job.arguments.get("files").as_map();
    let sent = sent.ok_or_else(|| invalid("files", "must be a map from paths to contents"))?;
    let written = text(job.arguments.get("dest"));
    let dest = files::absolute(&written)?;
    let is_one_file = !written.ends_with(std::path::is_separator) && sent.len() < 2;
    let is_available = dest.is_dir() || (is_one_file && files::parent(&dest).is_dir());
    if !is_available {
        return Ok(Return { value: "Destination unavailable".into(), retcode: 1 });
    }
    let (mut results, mut retcode) = (Map::new(), 0);
    for (source, contents) in sent.iter() {
        let source = text(source);
        let name = Path::new(&source).file_name().unwrap_or_default().to_string_lossy();
        let path = if dest.is_dir() { files::below(&dest, &name)? } else { dest.clone() };
        let outcome = match contents {
            // Salt reads and writes these files as text, so they get the system's line ends.
            Value::Str(text) if cfg!(windows) => {
                files::write(&path, text.replace('\n', "\r\n").as_bytes())
            }
            other => files::write(
                &path,
                other.as_bytes().ok_or_else(|| invalid("files", "must hold text or bytes"))?,
            ),
        };
        if let Err(error) = &outcome {
            log::warn!("cp.recv: {error}");
            retcode = 1;
        }
        results.insert(shown(&path), outcome.is_ok());
    }
    Ok(Return { value: results.into(), retcode })
}

/// With no chunk it makes a folder.
pub(super) fn recv_chunked(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let path = files::absolute(&text(given.get("dest")))?;
    let (appends, is_compressed) = (given.flag("append")?, given.flag("compressed")?);
    let mode = match given.get("mode") {
        Value::Nil => None,
        Value::Int(mode @ 0..=0o7777) => Some(*mode as u32),
        _ => return Err(invalid("mode", "must be a number of at most 0o7777")),
    };
    let bytes = match given.get("chunk") {
        Value::Nil => {
            files::make_folders(&path, &Attributes::default())?;
            return ok(true);
        }
        chunk => unpack(&text(chunk), is_compressed),
    };
    let bytes = bytes.ok_or_else(|| invalid("chunk", "is damaged, or too large"))?;
    if appends {
        Place::behind(&path)?.append(&bytes)?;
    } else {
        files::make_folders(files::parent(&path), &Attributes::default())?;
        let attributes = Attributes::default().with_mode(mode.filter(|_| cfg!(unix)));
        Draft::holding(&Place::behind(&path)?, &bytes)?.commit(&attributes)?;
    }
    ok(true)
}

fn unpack(chunk: &str, is_compressed: bool) -> Option<Vec<u8>> {
    let decoded = Base64::decode_vec(chunk).ok()?;
    if !is_compressed {
        return Some(decoded);
    }
    let mut bytes = Vec::new();
    flate2::bufread::GzDecoder::new(&decoded[..])
        .take(MAX_CHUNK + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    (bytes.len() as u64 <= MAX_CHUNK).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_unpacks_only_within_its_limit() {
        let unpacked = |len| {
            let mut packed = Vec::new();
            let zeros = std::io::repeat(0).take(len);
            flate2::read::GzEncoder::new(zeros, flate2::Compression::fast())
                .read_to_end(&mut packed)
                .unwrap();
            unpack(&Base64::encode_string(&packed), true).map(|bytes| bytes.len() as u64)
        };
        assert_eq!([unpacked(MAX_CHUNK), unpacked(MAX_CHUNK + 1)], [Some(MAX_CHUNK), None]);
        assert_eq!(
            [unpack("aGk=", false), unpack("aGk=", true), unpack("a b", false)],
            [Some(b"hi".into()), None, None]
        );
    }
}
