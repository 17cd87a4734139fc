//! Gathers what a compilation needs from the settings of the minion and of its master.

use std::{rc::Rc, sync::Arc};

use skosh_api::requests::Compile;
use skosh_data::{output::is_truthy, value::Value};
use skosh_sls::{Compiler, JinjaSettings, Machine, Minion, Options};

use super::{
    Error, Services, Setup, files::FileServer, main_thread::MainThread, pillar, salt,
    setup::TreeSettings,
};
use crate::hub::{MinionRequest, SaltMaster};

/// All of it comes from one master, so that two Salt masters are never mixed in one run.
pub(super) struct Inputs {
    pub(super) pillar: Value,
    setup: Arc<Setup>,
    salt_master: Option<SaltMaster>,
    tree: TreeSettings,
    minion: Minion,
    options: Options,
}

impl Inputs {
    pub(super) async fn gather(
        services: &Rc<Services>,
        asked: &MinionRequest,
        request: &Compile,
    ) -> Result<Self, Error> {
        let (setup, salt_master) = (services.setup(), services.salt_master(asked));
        setup.check_support(&format!("state.{}", request.function))?;
        let minion = pillar::minion(services, &asked.minion, request.grains.clone())?;
        let minion = Minion { config: request.config.clone(), ..minion };
        // Salt settles the environment of named files before it asks for the pillar.
        let names_files = matches!(&request.function[..], "sls" | "show_sls");
        let mut options = Options {
            saltenv: request.saltenv.clone().or(names_files.then(|| "base".into())),
            pillarenv: request.pillarenv.clone(),
            exclude: request.exclude.clone(),
            test: request.test,
            master_tops_first: request.config.get("master_tops_first").is_some_and(is_truthy),
            ..Options::default()
        };
        let with_override = Options { pillar: request.pillar.clone(), ..options.clone() };
        let pillar = pillar::of(services, salt_master, minion.clone(), with_override).await?;

        let tree = match services.bridge() {
            Some(_) => salt::tree_settings(services, salt_master, &minion).await?,
            None => setup.tree_settings()?.clone(),
        };
        let reads_top =
            matches!(&request.function[..], "highstate" | "show_highstate" | "show_top");
        if reads_top && services.bridge().is_some() {
            options.master_tops =
                salt::master_tops(services, salt_master, &minion, &options).await?;
        }
        options.jinja = jinja(request, &tree)?;
        Ok(Self { pillar, setup, salt_master, tree, minion, options })
    }

    /// Call it on the pool's thread that `main_thread` was given to.
    pub(super) fn compiler(self, main_thread: &MainThread, machine: Arc<dyn Machine>) -> Compiler {
        let files = FileServer::new(&self.setup, main_thread, self.salt_master);
        let site = self.tree.site(Arc::new(files), self.minion);
        Compiler::new(site, self.pillar, machine, self.options)
    }
}

/// As in Salt, `state.single` goes by the minion's settings for Jinja and any other run by the
/// master's, but `allow_undefined` is always the minion's.
fn jinja(request: &Compile, tree: &TreeSettings) -> Result<JinjaSettings, Error> {
    if request.function == "single" {
        return JinjaSettings::read(&request.config).map_err(Error::MinionSetting);
    }
    let allow_undefined = request.config.get("allow_undefined").is_some_and(is_truthy);
    Ok(JinjaSettings { allow_undefined, ..tree.jinja.clone() })
}

/// Whether the pillar makes a dry run of a job that says nothing of `test`.
pub(super) fn asks_for_dry_run(pillar: &Value, request: &Compile) -> Result<bool, Error> {
    let is_open = !request.test && !request.is_test_given && !request.function.starts_with("show_");
    // Salt looks in the grains first.
    let is_asked = request.grains.get("test").or(pillar.get("test")) == Some(&true.into());
    match is_open && is_asked {
        true if request.config.is_empty() => Err(Error::DryRunByPillar),
        asks => Ok(asks),
    }
}
