//! Hearing one Salt master's jobs, and handing each to the hub.

use std::{rc::Rc, time::Duration};

use skosh_core::time;
use skosh_data::{
    args, args::Arguments, output::python_str, text::printable, units::parse_duration, value::Value,
};
use skosh_salt::{Dropped, Error, Job, Publish};
use smol::Timer;

use super::{
    salt_minion::SaltMinion,
    upstream::{Port, Upstream},
};
use crate::{
    control::{FIND_JOB, Targeting},
    hub::Command,
};

/// The pause between attempts to subscribe. It is short, since Salt does not repeat a job that was
/// missed.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn for_ever(upstream: Rc<Upstream>) {
    let mut has_failed = false;
    loop {
        if upstream.find_minion(SaltMinion::has_session).is_some() {
            let Err(error) = listen(&upstream, has_failed).await;
            upstream.is_subscribed.set(false);
            has_failed = true;
            if !upstream.note_failure(Port::Jobs, &error) {
                log::warn!("Salt master {}: {error}", upstream.address);
            }
            Timer::after(RETRY_PAUSE).await;
        } else {
            // With no accepted key there is nothing to subscribe to, and so nothing that fails.
            upstream.note_success(Port::Jobs);
            // Devices that are on their way back get a moment to arrive.
            upstream.signed_in.wait(Some(RETRY_PAUSE)).await;
            upstream.keep_someone_signed_in();
        }
    }
}

async fn listen(upstream: &Upstream, has_failed: bool) -> Result<std::convert::Infallible, Error> {
    if has_failed {
        // A master that was restarted has a new key to its jobs, and may have a new port for them.
        upstream.master.refresh().await?;
        upstream.note_success(Port::Requests);
    }
    let seen = upstream.seen.borrow().clone();
    let mut subscriber = upstream.master.subscribe(seen).await?;
    upstream.is_subscribed.set(true);
    upstream.note_success(Port::Jobs);
    upstream.wake_all();
    loop {
        match subscriber.next().await? {
            Publish::Job(job) => {
                upstream.seen.borrow_mut().clone_from(subscriber.seen());
                hand_on(upstream, &job);
            }
            Publish::Dropped(why) => {
                log::warn!("dropped a publish from Salt master {}: {why}", upstream.address);
                if matches!(why, Dropped::NoKey(_)) {
                    // The search for a key may have shown that some ids are no longer accepted.
                    upstream.wake_all();
                    upstream.keep_someone_signed_in();
                }
            }
        }
        // A burst of publishes must not keep the devices waiting.
        smol::future::yield_now().await;
    }
}

fn hand_on(upstream: &Upstream, job: &Job) {
    let (master, name) = (upstream.index, format!("Salt's job {}", printable(&job.jid)));
    let target = Targeting {
        delimiter: job.delimiter.clone(),
        ..Targeting::new(&job.target_type, &job.target)
    };
    upstream.driver.with_hub(|hub, now| {
        // This shares the commit that stores the job, so a replay is recognised even after a crash.
        let seen = upstream.seen.borrow().to_stored();
        hub.save_for_salt(now, |store| store.save_salt_seen(&upstream.address, &seen));
        let keys = hub.select_for_salt(master, &target).unwrap_or_else(|why| {
            log::warn!("{name} matches no device: {why}");
            Vec::new()
        });
        if keys.is_empty() {
            return;
        }
        let minions = || keys.iter().filter_map(|key| upstream.minion(key));
        for minion in minions().filter(|minion| !minion.is_confirmed()) {
            hub.hold_for_salt(master, &minion.name);
            minion.wake();
        }
        let published = command(job, target)
            .and_then(|command| Ok(hub.publish_for_salt(master, &command, &keys, now)?));
        if let Err(why) = published {
            log::warn!("{name} was refused: {why}");
            let refusal = Rc::new((job.receipt.clone(), job.calls.len(), why.to_string()));
            minions().for_each(|minion| minion.refuse(refusal.clone()));
        }
    });
}

fn command(job: &Job, target: Targeting) -> Result<Command, super::Error> {
    // `salt` repeats a job's metadata and executors when it asks after that job.
    let is_question = matches!(&job.calls[..], [(function, _)] if function == FIND_JOB);
    if let Some(name) = job.executors.iter().find(|name| !is_question && *name != "direct_call") {
        return Err(super::Error::Executor(name.clone()));
    }
    Ok(Command {
        jid: job.jid.clone(),
        target,
        user: job.user.clone().unwrap_or_default(),
        calls: job
            .calls
            .iter()
            .map(|(function, arguments)| (function.clone(), retyped(function, arguments)))
            .collect(),
        queue: if is_question { None } else { queue_time(&job.metadata)? },
        receipt: job.receipt.to_stored(),
    })
}

fn queue_time(metadata: &Value) -> Result<Option<time::Duration>, super::Error> {
    let Some(queue) = metadata.get("queue").map(python_str) else { return Ok(None) };
    parse_duration(&queue).map(Some).map_err(|why| super::Error::BadQueueTime(queue, why))
}

/// Salt's API and its reactors may pass `name=value` as text, which a Salt minion takes apart.
/// A piece from `salt-cp` is left whole, since Base64 that ends in `=` can look the same.
fn retyped(function: &str, given: &Arguments) -> Arguments {
    if function == "cp.recv_chunked" {
        return given.clone();
    }
    let mut arguments = Arguments::default();
    for value in &given.positional {
        match value.as_str().and_then(args::split_named) {
            Some((name, text)) => arguments.named.insert(name, args::typed(text)),
            None => arguments.positional.push(value.clone()),
        }
    }
    given
        .named
        .iter()
        .for_each(|(name, value)| arguments.named.insert(name.clone(), value.clone()));
    arguments
}

impl Upstream {
    /// Signs an absent device in if no other is. Only an accepted id can fetch the key to jobs,
    /// and jobs are queued for absent devices too.
    fn keep_someone_signed_in(&self) {
        let can_sign_in = |minion: &SaltMinion, connected| {
            minion.snapshot().is_some_and(|it| {
                it.accepted && !it.is_superseded && it.link.is_some() == connected
            })
        };
        if self.find_minion(|minion| minion.has_session() || can_sign_in(minion, true)).is_none() {
            self.find_minion(|minion| can_sign_in(minion, false))
                .into_iter()
                .for_each(|minion| minion.summon());
        }
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;

    #[test]
    fn named_arguments_that_came_as_text_are_taken_apart() {
        let given = Arguments::from_salt(vec!["echo a=b".into(), "timeout=5".into(), 7.into()]);
        let expected =
            vec!["echo a=b".into(), 7.into(), map! { "timeout" => 5, "__kwarg__" => true }];
        assert_eq!(retyped("cmd.run", &given).to_salt(), expected.into());
        assert_eq!(retyped("cp.recv_chunked", &given), given);
    }

    #[test]
    fn only_a_readable_queue_time_lengthens_a_jobs_life() {
        assert_eq!(queue_time(&Value::Nil).unwrap(), None);
        assert_eq!(
            queue_time(&map! { "queue" => "2h" }).unwrap(),
            Some(time::Duration::from_secs(7200))
        );
        assert_eq!(
            queue_time(&map! { "queue" => 90 }).unwrap(),
            Some(time::Duration::from_secs(90))
        );
        assert!(queue_time(&map! { "queue" => "soon" }).unwrap_err().to_string().contains("soon"));
    }
}
