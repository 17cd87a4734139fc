//! Finds the reactor's files for an event, and has them rendered.

use std::{fs, io, path::Path, rc::Rc};

use skosh_data::{glob, map};
use skosh_host::settings::{MasterSettings, ReactorEntry, ReactorFile};
use skosh_sls::{Minion, parse_salt_url};

use super::{
    Error, Services,
    file_server::{FileServer, LocalTree},
    templates::{Host, Turn},
};
use crate::{
    hub::Event,
    worker::{Deed, Output, React, Task},
};

/// Whose work a rendering is. No id holds a space.
const OWNER: &str = "the reactor";
/// The one environment of a local folder's tree.
const BASE: &str = "base";

/// A file's name for the log, and each of its entries or why it has none.
type Rendered = (String, Result<Vec<(String, Deed)>, Error>);

impl Services {
    pub(crate) fn reactor_entries(&self) -> Vec<ReactorEntry> {
        self.setup().settings.reactor.clone()
    }

    /// Renders one of the files in the settings, which with a wildcard may be several.
    pub(crate) async fn render_reactions(
        self: &Rc<Self>,
        file: &ReactorFile,
        event: &Event,
    ) -> Vec<Rendered> {
        let setup = self.setup();
        match file {
            ReactorFile::Served(url) => {
                let render = async {
                    setup.check_support("cp.get_file")?;
                    let (env, path) = parse_salt_url(url, BASE).ok_or(Error::Malformed)??;
                    self.render_reaction(&setup.file_roots, [env, path], event).await
                };
                vec![(url.clone(), render.await)]
            }
            ReactorFile::Local { folder, name } => {
                let (tree, shown) = (tree_of(folder, &setup.settings), |name: &str| {
                    folder.join(name).display().to_string()
                });
                let (own, pattern) = (folder.clone(), name.clone());
                let list = move |_: &_, _: &_, _: &_| Ok(names_in(&own, &pattern)?);
                let names = match tree.call(&self.disk, [BASE, name], list).await {
                    Ok(names) => names,
                    Err(error) => return vec![(shown(name), Err(error))],
                };
                let mut all = Vec::new();
                for name in names {
                    all.push((
                        shown(&name),
                        self.render_reaction(&tree, [BASE.into(), name], event).await,
                    ));
                }
                all
            }
        }
    }

    async fn render_reaction(
        self: &Rc<Self>,
        tree: &LocalTree,
        [env, path]: [String; 2],
        event: &Event,
    ) -> Result<Vec<(String, Deed)>, Error> {
        let (setup, master) = (self.setup(), Minion { grains: map! {}, ..Minion::default() });
        let react = React {
            env,
            path,
            tag: event.tag.clone(),
            data: event.data.clone(),
            minion: event.minion.to_string(),
        };
        let task = Task::React(setup.tree_settings()?.subject(&master), react);
        let host = Host::new(self, &setup, OWNER, FileServer::Local(&self.disk, tree), None);
        let perform = async |turn: &mut Turn| self.templates.perform(turn, &task, &host).await;
        // States can fill their lane for minutes, and pillar cannot.
        match self.templates.pillar.run(OWNER, perform).await? {
            Output::Deeds(deeds) => Ok(deeds),
            Output::Errors(errors) => Err(Error::Invalid(errors.concat())),
            _ => Err(Error::Malformed),
        }
    }
}

/// A local file imports from its own folder, and as in Salt from the file roots.
fn tree_of(folder: &Path, settings: &MasterSettings) -> LocalTree {
    let roots = settings.files.file_roots.iter().filter(|(env, _)| env == BASE);
    let folders = [folder.into()].into_iter().chain(roots.flat_map(|(_, roots)| roots.clone()));
    LocalTree::new("reactor", &[(BASE.into(), folders.collect())])
}

/// In order. As in a shell, a wildcard passes over hidden files, such as an editor's.
fn names_in(folder: &Path, pattern: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().into_string().ok();
        names.extend(name.filter(|it| {
            glob::matches(pattern, it) && it.starts_with('.') == pattern.starts_with('.')
        }));
    }
    names.sort();
    if names.is_empty() { Err(io::Error::other("there is no such file")) } else { Ok(names) }
}
