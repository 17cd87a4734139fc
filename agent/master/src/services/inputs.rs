//! Gathers what a compilation needs from the settings of the minion and of its master.

use std::{rc::Rc, sync::Arc};

use skosh_api::requests::{Compile, only_shows};
use skosh_data::value::{Map, Value};
use skosh_sls::Minion;

use super::{
    Error, Services, Setup,
    calls::Calls,
    file_server::FileServer,
    pillar, salt,
    setup::TreeSettings,
    templates::{Host, Turn},
};
use crate::{
    control::Packed,
    hub::{MinionRequest, SaltMaster},
    worker::{self, Output, States, Step, Task},
};

/// All of it comes from one master, so that two Salt masters are never mixed in one run.
pub(super) struct Inputs {
    pub(super) pillar: Value,
    setup: Arc<Setup>,
    salt_master: Option<SaltMaster>,
    tree: Arc<TreeSettings>,
    minion: Minion,
    request: Packed,
    master_tops: Map,
    fetches_urls: bool,
}

/// What a run that is under way has already settled.
#[derive(Default)]
pub(super) struct Known {
    pub(super) grains: Option<Value>,
    pub(super) pillar: Option<Value>,
}

impl Inputs {
    pub(super) async fn gather(
        services: &Rc<Services>,
        turn: &mut Turn,
        asked: &MinionRequest,
        request: &Compile,
        known: Known,
    ) -> Result<Self, Error> {
        let (setup, salt_master) = (services.setup(), services.salt_master(asked));
        setup.check_support(&format!("state.{}", request.function))?;
        let minion = pillar::minion(services, &asked.minion, request.grains.clone())?;
        let grains = known.grains.unwrap_or(minion.grains);
        let minion = Minion { config: request.config.clone(), grains, ..minion };
        let options = worker::options(request).map_err(Error::MinionSetting)?;

        let tree = match services.bridge() {
            Some(_) => turn.aside(salt::tree_settings(services, salt_master, &minion)).await?,
            None => setup.tree_settings()?.clone(),
        };
        worker::jinja_settings(request, &tree.settings).map_err(Error::MinionSetting)?;
        let reads_top = matches!(
            &request.function[..],
            "highstate" | "top" | "show_highstate" | "show_lowstate" | "show_states" | "show_top"
        );
        let master_tops = match reads_top && services.bridge().is_some() {
            true => turn.aside(salt::master_tops(services, salt_master, &minion, &options)).await?,
            false => Map::new(),
        };
        // The pillar comes last, so that a run does not hold it while it waits for Salt.
        let pillar = match known.pillar {
            Some(pillar) => pillar,
            None => pillar::of(services, turn, salt_master, &minion, &options).await?,
        };
        let fetches_urls = request.fetches_urls;
        let request = Packed::new(&request.clone().into_value());
        Ok(Self { pillar, setup, salt_master, tree, minion, request, master_tops, fetches_urls })
    }

    pub(super) async fn perform(
        self,
        services: &Rc<Services>,
        turn: &mut Turn,
        calls: &Calls,
        step: Step,
    ) -> Result<Output, Error> {
        let Self { pillar, setup, salt_master, tree, minion, request, master_tops, fetches_urls } =
            self;
        let [pillar, master_tops] = [pillar, master_tops.into()].map(|it| Packed::new(&it));
        let task =
            Task::States(tree.subject(&minion), States { request, pillar, master_tops, step });
        let files = FileServer::of_states(services, &setup, &minion.id, salt_master);
        let mut host = Host::new(services, &setup, &minion.id, files, Some(calls));
        host.leaves_private_urls = fetches_urls;
        match services.templates.perform(turn, &task, &host).await {
            Err(Error::Worker(died @ worker::Error::Died(_))) => {
                Ok(Output::Errors(vec![format!("Rendering failed: {died}")]))
            }
            ended => ended,
        }
    }
}

/// Whether the pillar makes a dry run of a job that says nothing of `test`.
pub(super) fn asks_for_dry_run(pillar: &Value, request: &Compile) -> Result<bool, Error> {
    let is_open = !request.test && !request.is_test_given && !only_shows(&request.function);
    // Salt looks in the grains first.
    let is_asked = request.grains.get("test").or(pillar.get("test")) == Some(&true.into());
    match is_open && is_asked {
        true if request.config.is_empty() => Err(Error::DryRunByPillar),
        asks => Ok(asks),
    }
}
