//! The functions of `locale`.

use skosh_data::value::Value;

use super::locales;
use crate::{
    job::{JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    ("locale.avail", Blocking(|job| ok(locales::is_available(job, &given(job))?))),
    ("locale.gen_locale", Blocking(|job| ok(locales::generate(job, &given(job)).map(|()| true)?))),
    ("locale.get_locale", Blocking(|_| ok(locales::current()?))),
    ("locale.list_avail", Blocking(|job| ok(Value::from_iter(locales::available(job)?)))),
    ("locale.set_locale", Blocking(|job| ok(locales::set(job, &given(job)).map(|()| true)?))),
];

fn given(job: &JobContext) -> String {
    job.arguments.text("locale").unwrap_or_default()
}
