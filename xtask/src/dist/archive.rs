//! Archives that record no time, owner or order of their making.

use std::io::{Cursor, Write};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

/// The start of 1980, the earliest time that a zip file can hold.
pub const EPOCH: u64 = 315_532_800;

pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl Member {
    /// A text file with the target's line endings, because Windows 7's Notepad knows no others.
    pub fn text(name: &str, text: &str, target: &str) -> Self {
        let line_end = if target.contains("windows") { "\r\n" } else { "\n" };
        let bytes = text.lines().flat_map(|line| [line, line_end]).collect::<String>().into();
        Self { name: name.into(), bytes, mode: 0o644 }
    }
}

pub fn tar_gz(folder: &str, members: &[Member]) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    for Member { name, bytes, mode } in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(*mode);
        header.set_mtime(EPOCH);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, format!("{folder}/{name}"), &bytes[..])?;
    }
    Ok(tar.into_inner()?.finish()?)
}

pub fn zip(folder: &str, members: &[Member]) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(zip::DateTime::default());
    for Member { name, bytes, mode } in members {
        zip.start_file(format!("{folder}/{name}"), options.unix_permissions(*mode))?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}
