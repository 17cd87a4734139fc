//! Reloading the settings. Their files are read on another thread, so that the master goes on
//! serving with the old ones while their disk hangs.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use async_io::Timer;
use log::LevelFilter;
use skosh_host::settings::MasterSettings;
use smol::future::FutureExt;

use super::{apply_log, load, policy, serve::Server, watchdog};
use crate::waiting::{Call, HANGS_AFTER};

/// How long the master's own thread waits for a file, so that a command which follows the signal
/// finds the new settings.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn reload(
    settings: &mut MasterSettings,
    level: Option<LevelFilter>,
    server: &Server,
) {
    let config_dir = settings.config_dir.clone();
    let fresh = match read(&settings.config_dir, move || load(&config_dir)).await {
        Ok(loaded) => apply_log(loaded, level),
        Err(why) => return log::error!("kept the old settings: {why}"),
    };
    let MasterSettings { interface, ret_port, state_dir, master_key_file, salt, .. } =
        settings.clone();
    let auto_accept = fresh.auto_accept && !salt.is_on();
    *settings = MasterSettings {
        interface,
        ret_port,
        state_dir,
        master_key_file,
        salt,
        auto_accept,
        ..fresh.clone()
    };
    if *settings != fresh {
        log::warn!(
            "`interface`, `ret_port`, `state_dir`, `master_key_file` and the `salt_` settings change only at a restart"
        );
    }
    server.driver.with_hub(|hub, now| hub.set_policy(policy(settings), now));
    server.services.reload(settings);
    // The hub reads the keys itself, or it could undo a rotation. This shows that their disk answers.
    let key_file = settings.master_key_file.clone();
    read(&settings.master_key_file, move || key_file.exists()).await;
    if let Err(why) = server.driver.with_hub(|hub, _| hub.reload_keys()) {
        log::error!("kept the master's keys: {why}");
    }
    log::info!("reloaded the settings");
}

async fn read<T: Send + 'static>(path: &Path, work: impl FnOnce() -> T + Send + 'static) -> T {
    let (call, task, began) = (Call::on(path), smol::unblock(work), Instant::now());
    while !task.is_finished() && began.elapsed() < BRIEF_WAIT {
        thread::sleep(Duration::from_millis(1));
    }
    let complain = async {
        let mut age = HANGS_AFTER;
        loop {
            Timer::at(call.began + age).await;
            log::error!("{call}. It goes on serving, and ends the reload when that answers");
            age = watchdog::next_reminder(age);
        }
    };
    task.or(complain).await
}
