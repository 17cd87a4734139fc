//! Decrypts the secrets in pillar by running `gpg`, as Salt does.

use std::{io, path::PathBuf, process::Stdio, time::Duration};

use skosh_sls::{CallbackError, Keyring, MAX_TEXT};
use smol::{
    Timer,
    future::{self, FutureExt},
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};

/// How long `gpg` may take over one message.
const MAX_DECRYPTION: Duration = Duration::from_secs(30);

/// The line of `gpg`'s status that says that a message was decrypted whole. Its exit code does not,
/// since that also reports a signature by an unknown key.
const DECRYPTED: &str = "[GNUPG:] DECRYPTION_OKAY";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("there is no folder {}; put the keys there, or set `gpg_keydir`", .0.display())]
    NoKeys(PathBuf),
    #[error("cannot run gpg: {0}")]
    Run(#[from] io::Error),
    #[error("gpg did not end within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("the secret is longer than {MAX_TEXT} bytes")]
    TooLong,
    #[error("gpg could not decrypt a message: {0}")]
    Failed(String),
}

pub(super) struct Gpg {
    pub(super) key_dir: PathBuf,
}

impl Keyring for Gpg {
    fn decrypt(&self, message: &str) -> Result<Vec<u8>, CallbackError> {
        // `gpg` would make the folder, and then only report that it lacks the key.
        if !self.key_dir.is_dir() {
            return Err(Error::NoKeys(self.key_dir.clone()).into());
        }
        let mut gpg = Command::new("gpg");
        gpg.arg("--homedir").arg(&self.key_dir);
        gpg.args(["--status-fd", "2", "--no-tty", "--batch", "--decrypt"]);
        Ok(run(gpg, message, MAX_DECRYPTION)?)
    }
}

fn run(gpg: Command, message: &str, patience: Duration) -> Result<Vec<u8>, Error> {
    let timeout = async {
        Timer::after(patience).await;
        Err(Error::TimedOut(patience))
    };
    let (plain, status) = smol::block_on(exchange(gpg, message).or(timeout))?;
    let status = String::from_utf8_lossy(&status);
    if status.lines().any(|line| line == DECRYPTED) {
        return Ok(plain);
    }
    let complaint = status.lines().rev().find_map(|line| line.strip_prefix("gpg: "));
    Err(Error::Failed(complaint.unwrap_or("it gave no reason").into()))
}

/// Returns the standard output and the standard error. The process ends with this future.
async fn exchange(mut gpg: Command, message: &str) -> Result<(Vec<u8>, Vec<u8>), Error> {
    gpg.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = gpg.kill_on_drop(true).spawn()?;
    let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let write = async {
        if let Some(mut input) = input {
            // If `gpg` stops reading, its status says why.
            let _ = input.write_all(message.as_bytes()).await;
        }
        Ok(())
    };
    let ((), printed) = future::try_zip(write, future::try_zip(read(output), read(errors))).await?;
    child.status().await?;
    Ok(printed)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() > MAX_TEXT { Err(Error::TooLong) } else { Ok(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stand_in(script: &str, patience: Duration) -> Result<Vec<u8>, Error> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, "", patience)
    }

    #[test]
    fn a_decryption_is_bounded_in_length_and_in_time() {
        let printing = |len: usize| {
            stand_in(&format!("echo '{DECRYPTED}' >&2; head -c {len} /dev/zero"), MAX_DECRYPTION)
        };
        assert_eq!(printing(MAX_TEXT).unwrap().len(), MAX_TEXT);
        assert!(matches!(printing(MAX_TEXT + 1), Err(Error::TooLong)));
        assert!(matches!(stand_in("exec sleep 600", Duration::ZERO), Err(Error::TimedOut(_))));
    }

    #[test]
    fn output_without_the_status_is_not_believed() {
        let error = stand_in("echo half; echo 'gpg: bad packet' >&2", MAX_DECRYPTION).unwrap_err();
        assert_eq!(error.to_string(), "gpg could not decrypt a message: bad packet");
    }
}
