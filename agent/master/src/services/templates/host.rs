//! Answers the calls of one task's worker.

use std::{cell::OnceCell, rc::Rc, sync::Arc};

use skosh_api::{http::Terms, mine::Query};
use skosh_data::value::Value;

use super::Turn;
use crate::{
    control::Packed,
    services::{
        Error, Services, Setup, calls::Calls, disk::Hung, downloads, file_server::FileServer, gpg,
        mine::Reader,
    },
    worker::{Answer, Call},
};

pub(in crate::services) struct Host<'a> {
    services: &'a Rc<Services>,
    pub(super) setup: &'a Arc<Setup>,
    pub(super) minion: &'a str,
    pub(super) files: FileServer<'a>,
    /// A pillar has none. It cannot call its minion, and it alone may decrypt.
    calls: Option<&'a Calls>,
    /// Whether the minion fetches from a private address itself, at the turn of the state that needs it.
    pub(in crate::services) leaves_private_urls: bool,
    first_hung: OnceCell<Hung>,
}

impl<'a> Host<'a> {
    pub(in crate::services) fn new(
        services: &'a Rc<Services>,
        setup: &'a Arc<Setup>,
        minion: &'a str,
        files: FileServer<'a>,
        calls: Option<&'a Calls>,
    ) -> Self {
        Self {
            services,
            setup,
            minion,
            files,
            calls,
            leaves_private_urls: false,
            first_hung: OnceCell::new(),
        }
    }

    pub(super) fn begin_attempt(&self) {
        self.calls.into_iter().for_each(Calls::rewind);
    }

    pub(super) fn has_run_a_job(&self) -> bool {
        self.calls.is_some_and(|calls| calls.are_jobs() && calls.was_asked())
    }

    /// A call that fails is the template's to report, so an error here ends the whole task. `held`
    /// measures the memory that the run takes.
    pub(super) async fn answer(
        &self,
        turn: &mut Turn,
        call: Call,
        held: impl FnOnce() -> usize,
    ) -> Result<Answer, Error> {
        let is_job = matches!(call, Call::Minion { .. }) && self.calls.is_some_and(Calls::are_jobs);
        let answer = match is_job {
            true => turn.in_room(held(), self.serve(call)).await?,
            false => turn.briefly(held, self.serve(call)).await?,
        };
        match answer {
            Err(Error::Hung(hung)) if !self.goes_on_after(&hung) => Err(hung.into()),
            answer => Ok(answer.unwrap_or_else(|error| Answer::Failed(error.to_string()))),
        }
    }

    /// One path that hangs fails only the states that need it. A run ends at a second, since each
    /// costs a long wait, and a pillar ends at once, since its own errors are not shown.
    fn goes_on_after(&self, hung: &Hung) -> bool {
        self.calls.is_some() && self.first_hung.get_or_init(|| hung.clone()) == hung
    }

    async fn serve(&self, call: Call) -> Result<Answer, Error> {
        let (services, files) = (self.services, &self.files);
        Ok(match call {
            Call::Environments => Answer::Names(files.environments().await?),
            Call::List { env } => Answer::Names(files.list(&env).await?),
            Call::Links { env, directory } => Answer::Links(files.links(&env, &directory).await?),
            Call::Read { env, path } => {
                files.read(&env, &path).await?.map_or(Answer::Missing, Answer::Bytes)
            }
            Call::ReadStart { env, path, len } => {
                Answer::Bytes(files.read_start(&env, &path, len).await?)
            }
            Call::Hash { env, path } => {
                files.hash(&env, &path).await?.map_or(Answer::Missing, Answer::Stat)
            }
            Call::Download { url } => {
                let terms = Terms { only_public: self.leaves_private_urls, ..Terms::default() };
                let wanted = downloads::Wanted { url, terms };
                Answer::Bytes(downloads::fetch_text(services, self.minion, wanted).await?)
            }
            Call::Minion { function, arguments } => {
                let calls = self.calls.ok_or(Error::Malformed)?;
                let value = calls.call(services, self.minion, &function, arguments).await?;
                Answer::Value(Packed::new(&value))
            }
            Call::Mine { query } => Answer::Value(Packed::new(&self.read_mine(&query).await?)),
            Call::Decrypt { message } if self.calls.is_none() => {
                Answer::Bytes(gpg::decrypt(services, &self.setup.gpg_keydir, &message).await?)
            }
            Call::Decrypt { .. } => return Err(Error::Malformed),
        })
    }

    async fn read_mine(&self, query: &Packed) -> Result<Value, Error> {
        let query = Query::from_value(&query.value()).ok_or(Error::Malformed)?;
        let reader = Reader {
            id: Some(self.minion.into()),
            salt_master: self.files.salt_master(),
            is_for_pillar: self.calls.is_none(),
        };
        reader.read(self.services, &query).await
    }
}
