//! The `check_cmd` of `file.managed`, which may refuse a file before it is put in place.

use std::path::Path;

use skosh_data::{output::is_truthy, value::Map};

use super::Wanted;
use crate::{
    apply::State,
    job::arguments::text,
    system::{
        Error,
        files::{Attributes, Content, Temporary, shown},
        process,
    },
};

/// Runs the command, if there is one, on a temporary file with these contents and attributes.
/// Returns that file once it has passed.
pub(super) fn run(
    state: &State<'_>,
    content: &Content,
    wanted: &Wanted<'_>,
    attributes: &Attributes,
) -> Result<Option<Temporary>, Error> {
    if !state.flag("check_cmd") || state.low.function == "recurse" {
        return Ok(None);
    }
    let (folder, suffix) = (state.text("tmp_dir"), state.text("tmp_ext").unwrap_or_default());
    let copy = Temporary::new(folder.as_deref().map(Path::new), &suffix)?;
    content.stage(state.job, &copy.place, wanted.checksum)?.commit(attributes)?;
    let path = process::quoted(&shown(&copy.place.path));
    let line = format!("{} {path}", text(state.get("check_cmd")));
    let ran = state.job.call("cmd.run_all", vec![line.into()], Map::new());
    let ran = ran.map_err(|failure| failure.sentence("cmd.run_all"))?;
    if ran.retcode != 0 {
        let said = ["stdout", "stderr"].map(|key| ran.value.get(key).filter(|it| is_truthy(it)));
        let said: String = said.iter().flatten().map(|it| format!("\n{}", text(it))).collect();
        return Err(format!("check_cmd execution failed{said}").into());
    }
    Ok(Some(copy))
}
