//! Makes an environment, with virtualenv or with Python's own venv.

use std::path::Path;

use crate::{
    job::{JobContext, context::ToolOutput},
    modules::program::{Given, Runner, owned},
    system::{Result, files},
};

/// The words that start the tool, with the interpreter that `python` asks for.
fn tool(given: Given<'_>) -> Result<Vec<String>> {
    let python = given.word("python")?;
    if let Some(python) =
        python.as_ref().filter(|it| !files::has_program(it) && !Path::new(it).is_file())
    {
        return Err(format!("Cannot find requested python ({python}).").into());
    }
    let default = if files::has_program("virtualenv") { "virtualenv" } else { "venv" };
    let tool = given.word("venv_bin")?.unwrap_or_else(|| default.into());
    let file_name = tool.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_python = file_name.starts_with("python") || file_name.starts_with("pypy");
    let own_python = if cfg!(windows) { "python" } else { "python3" };
    Ok(match python {
        _ if tool == "venv" => owned(&[python.as_deref().unwrap_or(own_python), "-m", "venv"]),
        Some(_) if is_python => {
            let problem =
                "Pass the target interpreter either as `venv_bin` or as `python`, not both.";
            return Err(problem.into());
        }
        Some(python) => vec![tool, format!("--python={python}")],
        None if is_python => owned(&[&tool, "-m", "venv"]),
        None => vec![tool],
    })
}

/// A folder that a failed attempt has made is removed again.
pub(super) fn create(job: &JobContext, path: &Path, given: Given<'_>) -> Result<ToolOutput> {
    let mut words = tool(given)?;
    let flags = [
        ("upgrade", "--upgrade"),
        ("symlinks", "--symlinks"),
        ("never_download", "--never-download"),
        ("clear", "--clear"),
        ("system_site_packages", "--system-site-packages"),
    ];
    words.extend(flags.iter().filter(|(name, _)| given.flag(name)).map(|(_, it)| it.to_string()));
    if given.get("never_download").as_bool() == Some(false) {
        words.push("--download".into());
    }
    words
        .extend(given.list("extra_search_dir").iter().map(|it| format!("--extra-search-dir={it}")));
    words.extend(given.word("prompt")?.map(|prompt| format!("--prompt={prompt}")));
    words.push(files::shown(path));
    let existed = files::is_taken(path);
    let printed = Runner::new(job, given).run(&words)?;
    if printed.code != 0 && !existed {
        files::remove(path)?;
    }
    Ok(printed)
}
