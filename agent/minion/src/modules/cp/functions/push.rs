//! `cp.push`: a file goes to the master, from wherever an earlier try left off.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Component, Path},
};

use skosh_api::{
    deflate::Effort,
    requests::{FILE_PUSH, MAX_PIECE, Push},
    stream::{Error, MAX_RECORD, Record},
};

use crate::{
    job::{Failure, FunctionResult, JobContext, ok, requests::PATIENCE, workers::within},
    system::files::{self, At, hash},
};

/// How often a push may make no progress before it fails. Once is usual, after a lost connection.
const MAX_SETBACKS: u32 = 8;

pub(super) fn push(job: &JobContext) -> FunctionResult {
    let path = files::absolute(&job.arguments.text("path").unwrap_or_default())?;
    if !path.is_file() {
        return Err(format!("{} is not a file", path.display()).into());
    }
    let named = match job.arguments.text("upload_path") {
        Some(upload_path) => upload_path.into(),
        None if job.arguments.flag("keep_symlinks")? => path.clone(),
        None => std::fs::canonicalize(&path).at(&path)?,
    };
    let mut parts = Vec::new();
    for part in named.components() {
        match part {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::ParentDir => return Err("The path on the master cannot hold '..'".into()),
            _ => {}
        }
    }
    let removes = job.arguments.flag("remove_source")?;
    let file = File::open(&path).at(&path)?;
    // If the file is still growing, as a log may be, only this much of it is sent.
    let size = file.metadata().at(&path)?.len();
    let hash = hash::of_start(job, &file, &path, size)?;
    let whole = Push { path: parts.join("/"), hash, size, ..Push::default() };
    Pushing { job, file, path: &path, whole }.send()?;
    if removes {
        files::remove(&path)?;
    }
    ok(true)
}

struct Pushing<'a> {
    job: &'a JobContext,
    file: File,
    path: &'a Path,
    whole: Push,
}

impl Pushing<'_> {
    fn send(&self) -> Result<(), Failure> {
        let (mut held, mut setbacks) = (self.request(0, Vec::new())?, 0);
        while held < self.whole.size {
            let now_held = match self.stream(held)? {
                true => self.request(0, Vec::new())?,
                false => held,
            };
            // A request outlasts a lost connection, and every master takes it.
            let now_held = match now_held == held {
                true => self.request(held, self.read(held, MAX_PIECE)?)?,
                false => now_held,
            };
            setbacks += u32::from(now_held <= held);
            if setbacks > MAX_SETBACKS {
                return Err(self.changed());
            }
            held = now_held;
        }
        Ok(())
    }

    fn changed(&self) -> Failure {
        let path = self.path.display();
        format!("{path} changed while it was being sent, or the master lost it").into()
    }

    /// Up to `len` bytes, and at least one.
    fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>, Failure> {
        let (mut file, mut bytes) = (&self.file, Vec::with_capacity(len));
        file.seek(SeekFrom::Start(offset)).at(self.path)?;
        let len = (self.whole.size - offset).min(len as u64);
        file.take(len).read_to_end(&mut bytes).at(self.path)?;
        if bytes.is_empty() { Err(self.changed()) } else { Ok(bytes) }
    }

    /// Returns how many bytes the master then holds.
    fn request(&self, offset: u64, bytes: Vec<u8>) -> Result<u64, Failure> {
        let piece = Push { offset, bytes, ..self.whole.clone() };
        let held = self.job.ask_master(FILE_PUSH, piece.into_value())?.as_int();
        let held = held.and_then(|held| u64::try_from(held).ok());
        held.filter(|held| *held <= self.whole.size)
            .ok_or("The master's answer is malformed".into())
    }

    /// Sends as much of the rest as a stream takes. Returns whether any may have arrived.
    fn stream(&self, start: u64) -> Result<bool, Failure> {
        let (job, mut offset) = (self.job, start);
        let stream =
            job.open_stream(FILE_PUSH, Push { offset, ..self.whole.clone() }.into_value())?;
        let ending = loop {
            match job.wait(within(PATIENCE, stream.room()))? {
                Some(Ok(())) if offset < self.whole.size => {}
                Some(Ok(())) => {
                    stream.end();
                    // The master closes the stream once it has stored the last piece.
                    break job.wait(stream.closed())?;
                }
                Some(Err(ending)) => break ending,
                None => break Error::Lost,
            }
            let bytes = self.read(offset, MAX_RECORD)?;
            offset += bytes.len() as u64;
            let record = Record::of_file(bytes, Effort::Quick);
            stream.write_record(record.kind, &record.bytes);
        };
        match ending {
            Error::Lost | Error::Closed => Ok(offset > start),
            failure => Err(failure.to_string().into()),
        }
    }
}
