//! The functions that `pkg` has for repositories.

use skosh_api::catalogue::CATALOGUE;
use skosh_data::{map, value::Map};

use super::{Repositories, Request};
use crate::{
    job::{
        FunctionResult, JobContext,
        arguments::{JOB_FACT_PREFIX, invalid, text},
        ok,
    },
    modules::program::Given,
    system::packages::Kind,
};

fn call(
    job: &JobContext,
    body: fn(Kind, &Repositories, &Request<'_>) -> FunctionResult,
) -> FunctionResult {
    let own = job.arguments.extra.iter().filter(|(key, _)| !text(key).starts_with(JOB_FACT_PREFIX));
    let mut arguments = Map(own.cloned().collect());
    arguments.insert("basedir", job.arguments.get("basedir").clone());
    let (name, (kind, repositories)) =
        (job.arguments.text("repo").unwrap_or_default(), super::repositories()?);
    let env = job.arguments.text("saltenv").unwrap_or_else(|| "base".into());
    body(
        kind,
        &repositories,
        &Request { job, name: &name, given: Given(&arguments), env, is_test: false },
    )
}

pub(in crate::modules) fn list_repos(job: &JobContext) -> FunctionResult {
    call(job, |_, repositories, request| ok((repositories.list)(request)?))
}

pub(in crate::modules) fn get_repo(job: &JobContext) -> FunctionResult {
    call(
        job,
        |_, repositories, request| ok((repositories.get)(request)?.unwrap_or_else(|| map! {})),
    )
}

pub(in crate::modules) fn mod_repo(job: &JobContext) -> FunctionResult {
    let entry = CATALOGUE.state("pkgrepo.managed");
    for (name, value) in job.arguments.extra.iter().map(|(name, value)| (text(name), value)) {
        if entry.and_then(|it| it.argument(&name)).is_some_and(|it| it.refuses(&name, value)) {
            return Err(invalid(&name, "is not supported by Skosh").unsupported());
        }
    }
    call(job, |kind, repositories, request| {
        (repositories.keep)(request)?;
        let fields = (repositories.get)(request)?.unwrap_or_else(|| map! {});
        match kind {
            Kind::Apt => {
                super::apt::refresh(request).map(|_| ok(map! { request.name => fields }))?
            }
            #[cfg(feature = "rpm-repos")]
            Kind::Dnf => ok(super::dnf::file_of(request)?),
            _ => ok(fields),
        }
    })
}

pub(in crate::modules) fn del_repo(job: &JobContext) -> FunctionResult {
    call(job, |kind, repositories, request| {
        let name = request.name;
        let report = (repositories.remove)(request)?.ok_or_else(|| match kind {
            Kind::Apt => format!("Repo {name} doesn't exist in the sources.list(s)"),
            _ => format!("Repository '{name}' not found."),
        })?;
        if kind == Kind::Apt {
            super::apt::refresh(request)?;
        }
        ok(report)
    })
}
