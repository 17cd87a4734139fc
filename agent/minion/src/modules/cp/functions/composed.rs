//! The functions that are made of calls to others.

use skosh_data::{
    glob,
    value::{Map, Value},
};
use skosh_os::folder::Folder;

use crate::{
    job::{FunctionResult, JobContext, ok},
    system::files::{self, At, Walk, shown},
};

/// The master renders templates only for states, so this runs one.
#[cfg(feature = "state")]
pub(super) fn get_template(job: &JobContext) -> FunctionResult {
    use crate::{job::arguments::text, modules::cp::cache::Cache};

    let (url, cache) = (text(job.arguments.get("path")), Cache::new(job, super::env(job))?);
    if super::find(job, &url)?.is_none() {
        return ok("");
    }
    let mut named = Map::new();
    let destination = match job.arguments.text("dest") {
        Some(dest) => files::absolute(&dest)?,
        None => {
            named.insert("mode", cfg!(unix).then_some("600"));
            cache.path_for_rendered(&url)?
        }
    };
    let mut context = job.arguments.extra.clone();
    if let Some(Value::Map(more)) = context.remove("context") {
        context.0.extend(more.0);
    }
    named.insert("context", context);
    named.insert("source", url);
    named.insert("saltenv", super::env(job));
    named.insert("template", job.arguments.get("template").clone());
    named.insert("makedirs", job.arguments.flag("makedirs")? || named.get("mode").is_some());
    for (option, is_on) in [("skip_verify", true), ("concurrent", true), ("test", false)] {
        named.insert(option, is_on);
    }
    let run =
        job.call("state.single", vec!["file.managed".into(), shown(&destination).into()], named);
    cache.trim()?;
    let run = run?;
    if run.retcode == 0 {
        return ok(shown(&destination));
    }
    let comment = run.value.as_map().and_then(|results| results.iter().next()?.1.get("comment"));
    Err(text(comment.unwrap_or(&run.value)).into())
}

pub(super) fn push_dir(job: &JobContext) -> FunctionResult {
    let path = files::absolute(&job.arguments.text("path").unwrap_or_default())?;
    let (root, upload_path) = (path.canonicalize().at(&path)?, job.arguments.text("upload_path"));
    let push = |file: &std::path::Path, upload_path: Option<String>| {
        let named = Map(vec![("upload_path".into(), Value::from(upload_path))]);
        job.call("cp.push", vec![shown(file).into()], named)
    };
    let Ok(folder) = Folder::open(&root) else { return push(&root, upload_path) };
    let (pattern, mut has_pushed) =
        (job.arguments.text("glob").unwrap_or_else(|| "*".into()), false);
    Walk::new(&root).visit(&folder, usize::MAX, &mut |entry, _| {
        let file = entry.path();
        if file.is_file() && glob::matches(&pattern, &entry.name.to_string_lossy()) {
            let below = shown(file.strip_prefix(&root).unwrap_or(&file));
            push(&file, upload_path.as_ref().map(|top| format!("{top}/{below}")))?;
            has_pushed = true;
        }
        Ok(())
    })?;
    ok(has_pushed)
}
