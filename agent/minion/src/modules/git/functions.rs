//! The functions of `git`. Most are one command, which their row in the table spells out.

use skosh_data::value::{Map, Value};

use self::Word::{Argument, Fixed, Flag, Opts, Path, Url};
use super::{
    config,
    config::Config,
    repository::{Git, LOGIN, address, append},
};
use crate::{
    job::{Failure, FunctionResult, JobContext, arguments::text, ok, plain_word},
    modules::{
        program::{Given, owned},
        registry::{FunctionBodies, FunctionBody::Blocking},
    },
    system::{Result, files, files::Attributes},
};

#[rustfmt::skip]
pub(super) const BODIES: FunctionBodies = &[
    ("git.add", Blocking(|job| output(job, &[Fixed("add --verbose"), Opts, Path("filename")]))),
    ("git.branch", Blocking(|job| output(job, &[Fixed("branch"), Opts, Argument("name")]).and(ok(true)))),
    ("git.checkout", Blocking(checkout)),
    ("git.clone", Blocking(clone)),
    ("git.commit", Blocking(|job| output(job, &[Fixed("commit"), Word::Message, Opts, Path("filename")]))),
    ("git.config_get", Blocking(config_get)),
    ("git.config_get_regexp", Blocking(config_get_regexp)),
    ("git.config_set", Blocking(config_set)),
    ("git.config_unset", Blocking(config_unset)),
    ("git.current_branch", Blocking(|job| output(job, &[Fixed("rev-parse --abbrev-ref HEAD")]))),
    ("git.describe", Blocking(|job| output(job, &[Fixed("describe --always"), Argument("rev")]))),
    ("git.diff", Blocking(|job| output(job, DIFF))),
    ("git.fetch", Blocking(fetch)),
    ("git.init", Blocking(init)),
    ("git.is_worktree", Blocking(is_worktree)),
    ("git.list_branches", Blocking(list_branches)),
    ("git.list_tags", Blocking(|job| names(job, "refs/tags/"))),
    ("git.ls_remote", Blocking(|job| references(job, &[Fixed("ls-remote"), Opts, Url("remote"), Argument("ref")]))),
    ("git.merge", Blocking(|job| output(job, &[Fixed("merge"), Opts, Argument("rev")]))),
    ("git.pull", Blocking(|job| output(job, &[Fixed("pull"), Opts]))),
    ("git.push", Blocking(|job| output(job, &[Fixed("push"), Opts, Argument("remote"), Argument("ref")]))),
    ("git.rebase", Blocking(rebase)),
    ("git.remote_get", Blocking(|job| remote(job, job.arguments.flag("redact_auth")?))),
    ("git.remote_refs", Blocking(|job| references(job, REMOTE_REFS))),
    ("git.remote_set", Blocking(remote_set)),
    ("git.remotes", Blocking(|job| ok(Call::new(job)?.git.remotes(job.arguments.flag("redact_auth")?)?))),
    ("git.reset", Blocking(|job| output(job, &[Fixed("reset"), Opts]))),
    ("git.rev_parse", Blocking(|job| output(job, &[Fixed("rev-parse"), Opts, Argument("rev")]))),
    ("git.revision", Blocking(|job| output(job, &[Fixed("rev-parse"), Flag("short"), Argument("rev")]))),
    ("git.rm", Blocking(|job| output(job, &[Fixed("rm"), Opts, Path("filename")]))),
    ("git.stash", Blocking(|job| output(job, &[Fixed("stash"), Argument("action"), Opts]))),
    ("git.status", Blocking(status)),
    ("git.submodule", Blocking(|job| output(job, &[Fixed("submodule"), Argument("command"), Opts]))),
    ("git.tag", Blocking(tag)),
    ("git.version", Blocking(version)),
];

const DIFF: &[Word] =
    &[Fixed("diff"), Opts, Flag("cached"), Argument("item1"), Argument("item2"), Path("paths")];
const REMOTE_REFS: &[Word] =
    &[Fixed("ls-remote"), Flag("heads"), Flag("tags"), Url("url"), Argument("filter")];

/// A part of a command. One that names an argument is left out if that is not given.
enum Word {
    Fixed(&'static str),
    /// The words of `opts`.
    Opts,
    /// The option of the same name as this argument.
    Flag(&'static str),
    Argument(&'static str),
    Url(&'static str),
    /// One path, or the list in `paths`, after `--`.
    Path(&'static str),
    Message,
}

struct Call<'a> {
    git: Git<'a>,
    arguments: Map,
}

/// The words of an argument that is a list, or a line as a shell would split it.
fn options(given: Given<'_>, name: &str) -> Result<Vec<String>> {
    if given.get(name).as_list().is_some() {
        return Ok(given.list(name));
    }
    let words = skosh_os::words::split(&given.text(name).unwrap_or_default());
    let mut words = words.map_err(|error| format!("The argument '{name}': {error}"))?;
    words.pop_if(|last| last == "--");
    Ok(words)
}

impl<'a> Call<'a> {
    fn new(job: &'a JobContext) -> Result<Self> {
        let arguments = job.arguments.by_name();
        let given = Given(&arguments);
        let mut git = Git::new(job, given)?;
        (git.options, git.names_command) = (options(given, "git_opts")?, true);
        if let Some(cwd) = given.text("cwd") {
            git.runner.cwd = Some(files::shown(&files::absolute(&cwd)?));
        }
        Ok(Self { git, arguments })
    }

    fn given(&self) -> Given<'_> {
        Given(&self.arguments)
    }

    fn text(&self, name: &str) -> String {
        self.given().text(name).unwrap_or_default()
    }

    /// Takes the folder for a command that is to make it, and so cannot run in it.
    fn take_folder(&mut self) -> Result<String> {
        Ok(self.git.runner.cwd.take().ok_or("The argument 'cwd' is required")?)
    }

    fn words(&self, command: &[Word]) -> Result<Vec<String>> {
        let (given, mut words) = (self.given(), Vec::new());
        for word in command {
            match *word {
                Fixed(fixed) => words.extend(fixed.split(' ').map(String::from)),
                Opts => words.extend(options(given, "opts")?),
                Flag(name) => words.extend(given.flag(name).then(|| format!("--{name}"))),
                Argument(name) => words.extend(given.word(name)?),
                Url(name) => words.push(address(&self.text(name), given, LOGIN)?),
                Path(name) if given.text(name).is_none() => {}
                Path(name) => {
                    words.push("--".into());
                    words.extend(if name == "paths" {
                        given.list(name)
                    } else {
                        vec![self.text(name)]
                    });
                }
                Word::Message => {
                    words.extend(given.text("message").map(|it| format!("--message={it}")))
                }
            }
        }
        Ok(words)
    }

    /// Both of the command's streams, for one that reports on its standard error.
    fn report(&self, words: &[String]) -> FunctionResult {
        let printed = self.git.connect(&borrowed(words))?;
        ok(format!("{}\n{}", printed.stderr, printed.stdout).trim_matches('\n'))
    }

    fn config(&self) -> std::result::Result<Config<'a>, Failure> {
        Config::new(self.git.clone(), self.given())
            .map_err(|it| Failure::invocation(it.to_string()))
    }
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn output(job: &JobContext, command: &[Word]) -> FunctionResult {
    let call = Call::new(job)?;
    ok(call.git.connect(&borrowed(&call.words(command)?))?.stdout)
}

fn references(job: &JobContext, command: &[Word]) -> FunctionResult {
    let call = Call::new(job)?;
    ok(call.git.references(&borrowed(&call.words(command)?))?)
}

fn names(job: &JobContext, prefix: &str) -> FunctionResult {
    ok(Value::from_iter(Call::new(job)?.git.names(prefix)?))
}

fn list_branches(job: &JobContext) -> FunctionResult {
    names(job, if job.arguments.flag("remote")? { "refs/remotes/" } else { "refs/heads/" })
}

fn checkout(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let words = call.words(&[Fixed("checkout"), Flag("force"), Opts, Argument("rev")])?;
    if call.text("rev").is_empty() && !words.iter().any(|word| word.eq_ignore_ascii_case("-b")) {
        return Err(Failure::invocation(
            "'rev' argument is required unless -b or -B in opts".into(),
        ));
    }
    call.report(&words)
}

fn rebase(job: &JobContext) -> FunctionResult {
    let words = Call::new(job)?.words(&[Opts])?;
    if words.iter().any(|word| word == "-i" || word == "--interactive") {
        return Err(Failure::invocation("Interactive rebases are not supported".into()));
    }
    output(job, &[Fixed("rebase"), Opts, Argument("rev")])
}

fn tag(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let mut words = call.words(&[Fixed("tag"), Word::Message, Opts, Argument("name")])?;
    if !words.iter().any(|word| word == "-d" || word == "--delete") {
        words.extend(call.given().word("ref")?);
    }
    call.report(&words)
}

fn clone(job: &JobContext) -> FunctionResult {
    let mut call = Call::new(job)?;
    if call.text("url").is_empty() {
        return Err(Failure::invocation("Missing 'url' argument".into()));
    }
    let mut words = call.words(&[Fixed("clone"), Opts, Fixed("--"), Url("url")])?;
    let folder = call.take_folder()?;
    if let Some(name) = call.given().text("name") {
        files::make_folders(folder.as_ref(), &Attributes::default())?;
        call.git = call.git.inside(&folder);
        words.push(name);
    } else {
        words.push(folder);
    }
    call.report(&words).and(ok(true))
}

fn init(job: &JobContext) -> FunctionResult {
    let mut call = Call::new(job)?;
    let (folder, more) = (call.take_folder()?, call.words(&[Flag("bare"), Opts])?);
    ok(call.git.init(&folder, call.given(), &borrowed(&more))?)
}

fn is_worktree(job: &JobContext) -> FunctionResult {
    let mut call = Call::new(job)?;
    let folder = call.take_folder()?;
    ok(call.git.is_worktree(&folder)?)
}

fn fetch(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let mut words = call.words(&[Fixed("fetch"), Flag("force"), Opts, Argument("remote")])?;
    for refspec in call.given().list("refspecs") {
        words.push(plain_word("refspec", &refspec)?.into());
    }
    ok(call.git.fetch(&borrowed(&words))?)
}

fn remote(job: &JobContext, redacts: bool) -> FunctionResult {
    let call = Call::new(job)?;
    let (name, cwd) = (call.text("remote"), call.text("cwd"));
    let missing = || format!("Remote '{name}' not present in git checkout located at {cwd}");
    ok(call.git.remotes(redacts)?.remove(&name).ok_or_else(missing)?)
}

fn remote_set(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let (given, name) = (call.given(), call.text("remote"));
    let for_pushing = |url: String| address(&url, given, ["push_https_user", "push_https_pass"]);
    let push_url = given.text("push_url").map(for_pushing).transpose()?;
    call.git
        .set_remote(plain_word("remote", &name)?, &address(&call.text("url"), given, LOGIN)?)?;
    if let Some(url) = push_url {
        call.git.run(&["remote", "set-url", "--push", &name, &url])?;
    }
    remote(job, true)
}

fn status(job: &JobContext) -> FunctionResult {
    const NAMES: [(&str, &str); 4] =
        [("M", "modified"), ("A", "new"), ("D", "deleted"), ("??", "untracked")];
    let listing = Call::new(job)?.git.run(&["status", "-z", "--porcelain"])?;
    let (mut entries, mut paths) = (listing.split('\0'), Map::new());
    while let Some((code, path)) = entries.next().and_then(|it| it.trim_start().split_once(' ')) {
        let name = NAMES.iter().find(|(other, _)| *other == code).map_or(code, |(_, name)| name);
        append(&mut paths, name, path.trim_start());
        // A file that was renamed or copied is followed by its old name.
        if code.contains(['R', 'C']) {
            entries.next();
        }
    }
    ok(paths)
}

fn version(job: &JobContext) -> FunctionResult {
    let line = Call::new(job)?.git.runner.run(&owned(&["git", "--version"]))?.success("git")?;
    let version = line.split(' ').nth(2).and_then(|it| it.split(".windows").next());
    let version = version.unwrap_or("unknown");
    let number = |part: &str| part.parse().map_or_else(|_| part.into(), Value::Int);
    match job.arguments.flag("versioninfo")? {
        true => ok(Value::from_iter(version.split('.').map(number))),
        false => ok(version),
    }
}

fn config_get(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let values = call.config()?.values(&call.text("key"))?;
    if call.given().flag("all") {
        ok(values)
    } else {
        ok(values.as_list().and_then(<[_]>::last).map(text))
    }
}

fn config_get_regexp(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    ok(call.config()?.matching(&call.text("key"), call.given().text("value_regex").as_deref())?)
}

fn config_set(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let (given, key, settings) = (call.given(), call.text("key"), call.config()?);
    let values = config::wanted(given).map_err(|error| Failure::invocation(error.to_string()))?;
    settings.set(&key, &values, given.flag("add"))?;
    ok(settings.values(&key)?)
}

fn config_unset(job: &JobContext) -> FunctionResult {
    let call = Call::new(job)?;
    let (given, pattern) = (call.given(), call.given().text("value_regex"));
    call.config()?.unset(&call.text("key"), pattern.as_deref(), given.flag("all"))?;
    ok(true)
}
