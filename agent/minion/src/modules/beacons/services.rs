//! The beacon `service`.

use std::{
    path::Path,
    rc::Rc,
    time::{Duration, Instant},
};

use skosh_api::call::Call;
use skosh_data::{
    args::Arguments,
    map,
    value::{Map, Value},
};

use super::entry::{Findings, Options, Probe};
use crate::{
    job::{Failure, Job, Shared, arguments::text, running::RunningJob},
    modules::dispatch::dispatch,
};

/// How long the service manager has to answer for one service.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Service {
    name: String,
    only_changes: bool,
    emits_at_start: bool,
    /// How long a change must last before it is told.
    delay: Duration,
    /// If this is set, nothing is told while the service's status is the other one.
    only_while_running: Option<bool>,
    /// A file that a crash leaves behind.
    pid_file: Option<String>,
    was_running: Option<bool>,
    /// When the change that has not been told yet was seen.
    changed: Option<Instant>,
}

pub(super) fn read(options: &mut Options) -> Result<Probe, Failure> {
    let mut services = Vec::new();
    for (name, own) in options.subjects("services")? {
        let mut own = Options::of(&name, &own)?;
        services.push(Service {
            name,
            only_changes: own.flag("onchangeonly")?.unwrap_or(false),
            emits_at_start: own.flag("emitatstartup")?.unwrap_or(true),
            delay: own.seconds("delay")?,
            only_while_running: own.flag("is_running_state")?,
            pid_file: own.take("uncleanshutdown").map(|path| text(&path)),
            was_running: None,
            changed: None,
        });
        own.finish()?;
    }
    Ok(Probe::Services(services))
}

impl Service {
    pub(super) async fn poll(
        &mut self,
        shared: &Rc<Shared>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        // It takes no turn among the jobs, as a read-only job would not.
        let fun = "service.status";
        let job =
            Job { jid: "beacon".into(), fun: fun.into(), call: Call::default(), master: None };
        let job = RunningJob::new(shared.clone(), job, true)?;
        job.deadline().set(Some(Instant::now() + PATIENCE));
        let name = Arguments { positional: vec![self.name.as_str().into()], named: Map::new() };
        let running = Box::pin(dispatch(&job, fun, &name, false)).await?.value;
        let is_running = running != Value::Bool(false);
        if self.tells(is_running, Instant::now()) {
            let mut status = Map(vec![("running".into(), running)]);
            if let Some(path) = self.pid_file.clone().filter(|_| !is_running) {
                let exists = super::watch::POLLERS.run(Box::new(move || Path::new(&path).exists()));
                status.insert("uncleanshutdown", exists.await?);
            }
            let data = map! { &*self.name => status, "service_name" => &*self.name };
            found.push((self.name.clone(), data));
        }
        Ok(())
    }

    /// Notes the service's status, and returns whether that is an event.
    pub(super) fn tells(&mut self, is_running: bool, now: Instant) -> bool {
        if self.was_running.replace(is_running).map_or(self.emits_at_start, |was| was != is_running)
        {
            self.changed = Some(now);
        }
        let is_due = self.changed.take_if(|since| now - *since >= self.delay).is_some();
        (is_due || !self.only_changes) && self.only_while_running.is_none_or(|it| it == is_running)
    }
}
