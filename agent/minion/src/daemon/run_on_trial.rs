//! The agent's part in a [state run on trial](crate::modules::trial): it looks for a master on new
//! connections. Those that it has stay open, since they may be the operator's last way in.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    rc::Rc,
    task::Poll,
    time::Duration,
};

use async_io::Timer;
use skosh_core::{
    cause::Cause,
    minion::{Event, Slot},
    wire::Role,
};
use skosh_data::{text::printable, value::Value};
use skosh_host::{address::MasterAddress, disk};
use smol::{channel, future::FutureExt};

use super::{agent::Agent, dial::Failure, one_shot::OneShotConnection, tunnel};
use crate::{
    job::{Return, requests::Requests, workers::within},
    modules::trial,
};

/// A service that was told to restart may take a moment to cut the link, so no try is made before
/// this long, or half of a short trial.
const SETTLING_TIME: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long one try may take. Those that began while the network was down may never end.
const PATIENCE: Duration = Duration::from_secs(20);

impl Agent {
    /// Takes up a trial that a restart cut short. This must come before any connection, or its job
    /// would be reported as interrupted.
    pub(super) fn resume_run_on_trial(self: &Rc<Self>) {
        let Some(jid) = trial::recover(&self.shared.settings()) else { return };
        let (agent, ticket) = (self.clone(), self.core.borrow_mut().ledger().resume(&jid));
        self.shared.on_trial.replace(Some(jid.clone()));
        let conclude = async move {
            let unknown = Return { value: Value::Nil, retcode: 1 };
            let Return { value, retcode } = agent.conclude_if_on_trial(&jid, unknown).await;
            ticket.inspect(|ticket| agent.finish(*ticket, retcode, &value));
            agent.notify();
        };
        self.executor.spawn(conclude).detach();
    }

    /// The job's final return, given what its function has returned.
    pub(super) async fn conclude_if_on_trial(
        self: &Rc<Self>,
        jid: &str,
        returned: Return,
    ) -> Return {
        if self.shared.on_trial.borrow_mut().take_if(|other| other == jid).is_none() {
            return returned;
        }
        let reach = |limit| Box::pin(self.clone().reach_master(limit)) as _;
        Box::pin(trial::conclude(&self.shared, jid, returned, &reach)).await
    }

    /// Tries all masters at once. Returns the last obstacle, unless one lets the minion in.
    async fn reach_master(self: Rc<Self>, limit: Duration) -> Option<String> {
        let ((reached, has_reached), obstacle) = (channel::bounded(1), Rc::new(RefCell::default()));
        let keep_trying = |(slot, address): (usize, &MasterAddress)| {
            let (agent, address) = (self.clone(), address.clone());
            let (reached, obstacle) = (reached.clone(), Rc::clone(&obstacle));
            self.executor.spawn(async move {
                Timer::after(SETTLING_TIME.min(limit / 2)).await;
                for attempt in 0.. {
                    let failure =
                        match within(PATIENCE, agent.try_master(Slot(slot), &address, attempt))
                            .await
                        {
                            Some(Ok(())) => break,
                            Some(Err(failure)) => failure,
                            None => Cause::TIMED_OUT.into(),
                        };
                    obstacle.replace(format!(
                        " ({address}: {})",
                        printable(&failure.cause.to_string())
                    ));
                    Timer::after(RETRY_AFTER).await;
                }
                reached.try_send(())
            })
        };
        let _tasks: Vec<_> =
            self.shared.settings().masters.iter().enumerate().map(keep_trying).collect();
        within(limit, has_reached.recv()).await.is_none().then(|| obstacle.take())
    }

    async fn try_master(
        &self,
        slot: Slot,
        address: &MasterAddress,
        attempt: usize,
    ) -> Result<(), Failure> {
        let (settings, id) = (self.shared.settings(), self.shared.id());
        let identity = self.files.borrow().identity().cloned().ok_or(Cause::NO_ENTROPY)?;
        let stream = tunnel::reach(slot, address, settings.proxy.as_ref(), attempt).await?;
        // Making the connection reads the ledger, on this thread.
        disk::probe(&settings.state_dir).map_err(|_| Cause::DISK_DEGRADED)?;
        let mut connection =
            OneShotConnection::new(&settings, &id, &identity, Role::CALLER, slot, stream)?;
        let verdict = Cell::new(None);
        let mut watch = |event: &Event<'_>| {
            if let Event::Verdict(cause) = event {
                verdict.set(Some(*cause));
            }
        };
        // This needs no waker, since it is polled right after the connection that sets it.
        let has_come = poll_fn(|_| verdict.get().map_or(Poll::Pending, Poll::Ready));
        let ended = connection.run(&Requests::default(), &mut watch).or(has_come).await;
        match verdict.get().unwrap_or(ended) {
            Cause::NONE => Ok(()),
            cause => Err(cause.into()),
        }
    }
}
