//! What runners may see of the pillar, the mine and the file server.

use std::rc::Rc;

use skosh_api::mine::Query;
use skosh_data::value::{Map, Value};
use skosh_sls::{Minion, Options};

use super::{
    Error, Services,
    file_server::FileServer,
    mine::Reader,
    pillar::{self, OPERATOR, READS_PILLAR},
    templates::Turn,
};

impl Services {
    /// Fails on a bridge, which has no `part` of its own.
    pub(crate) fn check_own(&self, part: &'static str) -> Result<(), Error> {
        self.bridge().map_or(Ok(()), |_| Err(Error::AtSalt(part)))
    }

    /// `None` until the minion has sent some.
    pub(crate) fn grains_of(&self, id: &str) -> Option<Value> {
        self.driver.read_hub(|hub| hub.accepted_grains(&id.into()))
    }

    /// The pillar that the minion would get now, or on a bridge the last that Salt gave it.
    pub(crate) async fn pillar_of(self: &Rc<Self>, id: &str) -> Result<Option<Value>, Error> {
        if self.bridge().is_some() {
            return Ok(self.driver.read_hub(|hub| hub.salt_pillar(&id.into(), None)));
        } else if self.grains_of(id).is_none() {
            return Ok(None);
        }
        self.setup().check_support(READS_PILLAR)?;
        pillar::usual_for(self, &id.into(), OPERATOR).await.map(Some)
    }

    /// The pillar of a minion that need not exist.
    pub(crate) async fn show_pillar(
        self: &Rc<Self>,
        minion: Minion,
        options: Options,
    ) -> Result<Value, Error> {
        self.check_own("pillar")?;
        self.setup().check_support(READS_PILLAR)?;
        let render = async |turn: &mut Turn| pillar::render(self, turn, &minion, &options).await;
        self.templates.pillar.run(OPERATOR, render).await
    }

    pub(crate) async fn pillar_top(
        self: &Rc<Self>,
        minion: Minion,
        options: Options,
    ) -> Result<Value, Error> {
        self.check_own("pillar")?;
        let top =
            async |turn: &mut Turn| pillar::perform(self, turn, &minion, &options, true).await;
        let top = self.templates.pillar.run(OPERATOR, top).await?;
        top.map_err(|errors| Error::Invalid(errors.concat()))
    }

    /// All of one minion's entries, as they were sent.
    pub(crate) fn mine_of(&self, id: &str) -> Result<Map, Error> {
        let mut entries = Map::new();
        for (name, _) in self.read_store(|store| store.mine_sizes(id))? {
            let packed = self.read_store(|store| store.mine_entry(id, &name))?.unwrap_or_default();
            entries.insert(name, Value::decode(&packed).unwrap_or_default());
        }
        Ok(entries)
    }

    pub(crate) async fn read_mine(self: &Rc<Self>, query: &Query) -> Result<Value, Error> {
        Reader { id: None, salt_master: None, is_for_pillar: false }.read(self, query).await
    }

    /// The files and empty folders of an environment, or with `None` the environments.
    pub(crate) async fn list_file_server(&self, env: Option<String>) -> Result<Vec<String>, Error> {
        self.check_own("file server")?;
        let setup = self.setup();
        setup.check_support("cp.get_file")?;
        let files = FileServer::Local(&self.disk, &setup.file_roots);
        match env {
            Some(env) => files.list(&env).await,
            None => files.environments().await,
        }
    }
}
