//! A minion's settings for state runs and pillar.

use skosh_data::output::is_truthy;

use super::{Error, loader::Loader, read};

/// Each is the default for the argument of the same name, where there is one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunSettings {
    pub test: bool,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// Whether a job that names a `saltenv` and no `pillarenv` gets that environment's pillar.
    pub pillarenv_from_saltenv: bool,
    pub failhard: bool,
    pub queue: bool,
    pub pillar_merge_lists: bool,
    /// Unlike in Salt, this is off by default.
    pub pillar_mask_output: bool,
    /// The most bytes that the last highstate and its files may take, if they are to be kept.
    pub kept_plan_size: Option<u64>,
}

impl RunSettings {
    pub(super) fn read(from: &mut Loader) -> Result<Self, Error> {
        let mut name = |key| {
            let name = from.one(key, &|node| read::text(node).map(String::from))?;
            Ok::<_, Error>(name.filter(|name| !name.is_empty()))
        };
        let (saltenv, older_saltenv) = (name("saltenv")?, name("environment")?);
        let pillarenv = name("pillarenv")?;
        let keeps_plan = from.one("keep_plan", &read::flag)?.unwrap_or(false);
        let plan_size = from.one("keep_plan_size", &|node| read::size(node, 4 << 10..=64 << 30))?;
        // As in Salt, any value that Python takes for true will do, so that a misspelt `test` is
        // a dry run.
        let flag = |key| from.written.get(key).is_some_and(is_truthy);
        Ok(Self {
            test: flag("test"),
            saltenv: saltenv.or(older_saltenv),
            pillarenv,
            pillarenv_from_saltenv: flag("pillarenv_from_saltenv"),
            failhard: flag("failhard"),
            queue: flag("state_queue"),
            pillar_merge_lists: flag("pillar_merge_lists"),
            pillar_mask_output: flag("pillar_mask_output"),
            kept_plan_size: keeps_plan.then_some(plan_size.unwrap_or(64 << 20)),
        })
    }
}
