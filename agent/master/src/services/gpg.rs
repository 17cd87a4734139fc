//! Decrypts the secrets in pillar by running `gpg`, as Salt does.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use skosh_sls::MAX_TEXT;
use smol::{
    future,
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
};

use super::{Services, disk, within};

/// How long `gpg` may take over one message.
const MAX_DECRYPTION: Duration = Duration::from_secs(30);

/// The line of `gpg`'s status that says that a message was decrypted whole. Its exit code does not,
/// since that also reports a signature by an unknown key.
const DECRYPTED: &str = "[GNUPG:] DECRYPTION_OKAY";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("there is no folder {}; put the keys there, or set `gpg_keydir`", .0.display())]
    NoKeys(PathBuf),
    #[error("cannot run gpg: {0}")]
    Run(#[from] io::Error),
    #[error("gpg did not end within {} seconds; check its agent, and `gpg_keydir`", .0.as_secs())]
    TimedOut(Duration),
    #[error("the secret is longer than {MAX_TEXT} bytes")]
    TooLong,
    #[error("gpg could not decrypt a message: {0}")]
    Failed(String),
}

pub(super) async fn decrypt(
    services: &Services,
    key_dir: &Path,
    message: &str,
) -> Result<Vec<u8>, super::Error> {
    let (_turn, key_dir) = (services.decryptions.acquire().await, key_dir.to_owned());
    let start_gpg = move || {
        disk::touch(&key_dir);
        // `gpg` would make the folder, and then only report that it lacks the key.
        if !key_dir.is_dir() {
            return Err(Error::NoKeys(key_dir).into());
        }
        disk::touch(Path::new("gpg"));
        let mut gpg = Command::new("gpg");
        gpg.arg("--homedir").arg(key_dir);
        gpg.args(["--status-fd", "2", "--no-tty", "--batch", "--decrypt"]);
        Ok(start(gpg)?)
    };
    let gpg = services.disk.run("gpg_keydir", "", start_gpg).await?;
    Ok(run(gpg, message, MAX_DECRYPTION).await?)
}

fn start(mut gpg: Command) -> Result<Child, Error> {
    gpg.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(gpg.kill_on_drop(true).spawn()?)
}

async fn run(gpg: Child, message: &str, patience: Duration) -> Result<Vec<u8>, Error> {
    let (plain, status) =
        within(patience, exchange(gpg, message)).await.ok_or(Error::TimedOut(patience))??;
    let status = String::from_utf8_lossy(&status);
    if status.lines().any(|line| line == DECRYPTED) {
        return Ok(plain);
    }
    let complaint = status.lines().rev().find_map(|line| line.strip_prefix("gpg: "));
    Err(Error::Failed(complaint.unwrap_or("it gave no reason").into()))
}

/// Returns the standard output and the standard error. The process ends with this future.
async fn exchange(mut child: Child, message: &str) -> Result<(Vec<u8>, Vec<u8>), Error> {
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
        smol::block_on(run(start(command)?, "", patience))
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
