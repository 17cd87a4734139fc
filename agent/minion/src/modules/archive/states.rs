//! `archive.extracted`: whether an archive must be unpacked, and what to say about it.

use std::path::{Path, PathBuf};

use skosh_data::value::Value;

use super::{
    destination::Destination,
    error::Result,
    listing::{Item, Listing, Survey},
    note::Note,
    options::{Format, Options, Tool},
    ownership,
    request::{self, Request},
    source::{Fetched, Source},
    unpack::{Report, Unpacker},
};
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    modules::registry::StateBodies,
    system::files::{self, Attributes},
};

pub(super) const BODIES: StateBodies = &[("archive.extracted", extracted)];

/// One run of the state.
struct Run<'a, 'b> {
    state: &'a mut State<'b>,
    request: Request,
    source: Source,
    options: Options,
    note_path: PathBuf,
    /// The note as it is on the disk.
    stored: Note,
    /// Whether a new `source_hash` calls for a new extraction.
    tracks_hash: bool,
}

fn extracted(state: &mut State<'_>) -> Verdict {
    let mut request = Request::new(state)?;
    if let Some(path) = state.text("if_missing").filter(|path| Path::new(path).exists()) {
        return Ok(Done(format!("Path {path} exists")));
    }
    request.owner = request::owner(state)?;
    if state.flag("source_hash_update") && !state.flag("source_hash") {
        let ignored = "The 'source_hash_update' argument is ignored when 'source_hash' is not also \
            specified.";
        state.warnings.push(ignored.into());
    }
    let source = Source::new(state)?;
    let options = request::options(state, source.file_name())?;
    let key = [state.name, &source.url, &state.text("options").unwrap_or_default()];
    let note_path = Note::path(state.job.state_dir()?, key);
    let stored = Note::read(&note_path).unwrap_or_default();
    let tracks_hash = state.flag("source_hash_update") && source.checksum.is_some();
    Run { state, request, source, options, note_path, stored, tracks_hash }.decide()
}

impl Run<'_, '_> {
    /// Settles the state from the note where it can, and otherwise from the archive.
    fn decide(mut self) -> Verdict {
        let (source, is_dry) = (self.source.shown.clone(), self.state.test);
        if self.state.flag("skip_files_list_verify") && self.has_tracked_checksum() {
            let comment = format!(
                "Archive {source} existing source sum is the same as the expected one and \
                 skip_files_list_verify argument was set to True. Extraction is not needed"
            );
            return Ok(if is_dry { Would(comment) } else { Done(comment) });
        } else if is_dry && !self.source.is_local {
            return Ok(Would(format!(
                "Archive {source} would be cached (if necessary) and checked to discover if \
                 extraction is needed"
            )));
        }
        if self.is_noted_as_whole()? {
            let note = self.stored.clone();
            self.check_arguments(&note.listing)?;
            return self.leave(note);
        }
        let folder = self.download_folder();
        let archive = self.source.fetch(self.state, &folder, &self.options)?;
        self.examine(archive)
    }

    /// Whether the note is of this very archive, and shows that there is nothing to extract.
    fn is_noted_as_whole(&mut self) -> Result<bool> {
        let note = &self.stored;
        if note.digests.is_empty() || self.must_overwrite() || self.is_updated(&note.digests) {
            return Ok(false);
        }
        Ok(note.listing.survey(&self.request.root)?.is_whole()
            && self.source.digests(self.state)?.iter().all(|it| note.digests.contains(it)))
    }

    fn must_overwrite(&self) -> bool {
        self.state.flag("overwrite") || self.stored.is_unfinished
    }

    fn has_tracked_checksum(&self) -> bool {
        let checksum = self.source.checksum.as_ref().map(|checksum| &checksum.hex);
        checksum.is_some() && checksum == self.stored.tracked.as_ref() && !self.stored.is_unfinished
    }

    /// Whether an archive with these digests is another than `source_hash_update` last saw.
    fn is_updated(&self, digests: &[String]) -> bool {
        self.tracks_hash && self.stored.tracked.as_ref().is_some_and(|old| !digests.contains(old))
    }

    /// A download goes on the destination's file system, which has room for what it holds. The
    /// temporary folder and the state folder of a small device may not.
    fn download_folder(&self) -> PathBuf {
        let mut folders =
            self.request.root.ancestors().skip(self.state.flag("clean_parent").into());
        folders.find(|folder| folder.is_dir()).unwrap_or(&self.request.root).into()
    }

    fn examine(mut self, mut archive: Fetched) -> Verdict {
        let listing = Listing::read(self.state.job, &archive.file, &self.options);
        let listing = listing.map_err(|error| archive.mismatch.take().unwrap_or(error))?;
        self.check_arguments(&listing)?;
        let note = Note { digests: archive.digests.clone(), listing, ..self.stored.clone() };
        let survey = note.listing.survey(&self.request.root)?;
        if let Some(verdict) = self.judge_wrong_types(&survey) {
            return verdict;
        }
        let why = if survey.is_any_missing {
            ", due to absence of one or more files/dirs"
        } else if self.must_overwrite() || !survey.is_whole() {
            ""
        } else if self.is_updated(&note.digests) {
            ", due to source_hash update"
        } else {
            drop(archive);
            return self.leave(note);
        };
        archive.mismatch.take().map_or(Ok(()), Err)?;

        let (source, folder) = (self.source.shown.clone(), self.request.folder.clone());
        if self.state.test {
            self.report_removed(&survey.of_wrong_type);
            let cleaning = ", after cleaning destination path(s)";
            let cleaning = if self.state.flag("clean") { cleaning } else { "" };
            return Ok(Would(format!(
                "Archive {source} would be extracted to {folder}{cleaning}{why}"
            )));
        }
        self.store(Note { is_unfinished: true, ..note.clone() });
        self.clear_the_way(&note.listing, &survey)?;
        let report = self.unpack(archive)?;
        self.store(self.finished(note.clone()));
        let trimmed = self.report_extracted(report)?;
        self.settle(&note.listing, format!("{source} extracted to {folder}{why}{trimmed}"))
    }

    /// Makes the checks that Salt makes once it has a listing.
    fn check_arguments(&self, listing: &Listing) -> std::result::Result<(), StateError> {
        let folder = &self.request.folder;
        let format = if self.options.format == Format::Tar { "tar" } else { "zip" };
        if self.state.allows("enforce_toplevel") && !listing.has_one_top_folder_at_most() {
            return Err(format!(
                "Archive does not have a single top-level directory. To allow this archive to be \
                 extracted, set 'enforce_toplevel' to False. To avoid a '{format}-bomb' it may also \
                 be advisable to set a top-level directory by adding it to the 'name' value (for \
                 example, setting 'name' to {folder}some_dir instead of {folder})."
            )
            .into());
        } else if self.state.flag("clean") && self.state.flag("clean_parent") {
            return Err("Only one of 'clean' and 'clean_parent' can be set to True".into());
        }
        Ok(())
    }

    /// The verdict, if paths of the wrong type end the state here.
    fn judge_wrong_types(&self, survey: &Survey<'_>) -> Option<Verdict> {
        survey.of_wrong_type.first()?;
        let [clean, clean_parent, force] =
            ["clean", "clean_parent", "force"].map(|name| self.state.flag(name));
        let paths = bullets(survey.of_wrong_type.iter().map(|item| item.shown()));
        let problem = format!(
            "The below paths (relative to {}) exist, but are the incorrect type (file instead of \
             directory, symlink instead of file, etc.).",
            self.request.folder
        );
        if self.state.test && clean {
            Some(Ok(Would(format!(
                "{problem} Since the 'clean' option is enabled, the destination paths would be \
                 cleared and the archive would be extracted.\n{paths}"
            ))))
        } else if self.state.test && clean_parent {
            Some(Ok(Would(format!(
                "{problem} Since the 'clean_parent' option is enabled, the destination parent \
                 directory would be removed first and then re-created and the archive would be \
                 extracted"
            ))))
        } else if !clean && !force {
            Some(Err(format!(
                "{problem} To proceed with extraction, set 'force' to True. Note that this will \
                 remove these paths before extracting.\n{paths}"
            )
            .into()))
        } else {
            None
        }
    }

    /// Removes what `force`, `clean` and `clean_parent` ask for, and makes the destination.
    fn clear_the_way(&mut self, listing: &Listing, survey: &Survey<'_>) -> Result<()> {
        let (root, folder) = (self.request.root.clone(), self.request.folder.clone());
        if self.state.flag("clean_parent") {
            if files::remove(&root)? {
                let removed = format!("Directory {folder} was removed prior to the extraction");
                self.state.change("removed", removed);
            }
        } else if root.is_dir() {
            let top_level = if self.state.flag("clean") { listing.top_level() } else { [].into() };
            let mut removed = Vec::new();
            let destination = Destination::open(&root)?;
            for item in top_level.iter().chain(survey.of_wrong_type.iter().copied()) {
                if remove(&destination, &root, item, listing)? {
                    removed.push(item);
                }
            }
            self.report_removed(&removed);
        }
        if !root.is_dir() {
            // As in Salt, the folders get the user and not the group.
            let mut owner = Attributes::default();
            owner.uid = self.request.owner.uid;
            files::make_folders(&root, &owner)?;
            self.state.change("directories_created", Value::from_iter([folder]));
        }
        Ok(())
    }

    fn unpack(&self, archive: Fetched) -> Result<Report> {
        let destination = Destination::open(&self.request.root)?;
        let mut unpacker = Unpacker::new(self.state.job, &self.options, &destination);
        let unpacked = unpacker.unpack(&archive.file);
        // The download's removal would change the time of the folder that it is in.
        drop(archive);
        let report = unpacker.finish();
        unpacked.and(report)
    }

    fn report_removed(&mut self, items: &[&Item]) {
        if !items.is_empty() {
            let path = |item: &&Item| format!("{}{}", self.request.folder, item.shown());
            let paths = Value::from_iter(items.iter().map(path));
            self.state.change("removed", paths);
        }
    }

    /// Puts the names in the changes. Returns what the comment must add if some are left out.
    fn report_extracted(&mut self, report: Report) -> std::result::Result<String, StateError> {
        let Report { mut names, count, complaints, unrestored } = report;
        if let Some(error) = unrestored {
            let warning = format!("Not every owner, mode and time could be restored: {error}");
            self.state.warnings.push(warning.into());
        }
        if count == 0 && self.options.tool == Tool::Library {
            return Err(format!("No files were extracted from {}", self.source.shown).into());
        }
        names.truncate(self.request.trim_output.unwrap_or(count));
        let trimmed_to = (names.len() < count).then_some(names.len());
        if let (Some(kept), Format::Zip) = (trimmed_to, self.options.format) {
            names.push(format!("List trimmed after {kept} files."));
        }
        self.state.change("extracted_files", Value::from_iter(names));
        if !complaints.is_empty() {
            let (source, complaints) = (&self.source.shown, bullets(complaints));
            return Err(format!("{source} was extracted only in part:\n{complaints}").into());
        }
        let kept = trimmed_to.or(self.request.trim_output);
        Ok(kept.map_or(String::new(), |kept| {
            format!(". Output was trimmed to {kept} number of lines")
        }))
    }

    /// Ends a run that has nothing to extract.
    fn leave(mut self, note: Note) -> Verdict {
        let note = self.finished(note);
        if !self.state.test {
            self.store(note.clone());
        }
        self.settle(&note.listing, "All files in archive are already present".into())
    }

    /// The note for a destination that now matches the archive.
    fn finished(&self, note: Note) -> Note {
        let tracked = note.digests.first().filter(|_| self.tracks_hash).or(note.tracked.as_ref());
        Note { tracked: tracked.cloned(), is_unfinished: false, ..note }
    }

    fn store(&mut self, note: Note) {
        if note == self.stored {
            return;
        }
        // The state is right without its note, and one warning about that is enough.
        if let Err(error) = note.write(&self.note_path)
            && !note.is_unfinished
        {
            let warning = format!("The next run will fetch the archive again: {error}");
            self.state.warnings.push(warning.into());
        }
        self.stored = note;
    }

    /// Enforces the owner, and gives the verdict.
    fn settle(self, listing: &Listing, mut comment: String) -> Verdict {
        let Self { state, request, .. } = self;
        let ownership = ownership::enforce(state.job, &request, listing, state.test)?;
        if ownership.is_changed {
            state.change("updated ownership", true);
        }
        if state.test && ownership.is_changed {
            let owners = ". Ownership would be updated on one or more files/directories.";
            return Ok(Would(comment + owners));
        } else if !state.test && !ownership.missing.is_empty() {
            comment += "\n\nWhile trying to enforce user/group ownership, the following paths were \
                missing:\n";
            comment += &bullets(ownership.missing.iter().map(|path| files::shown(path)));
            if !state.has("if_missing") {
                return Err(comment.into());
            }
        }
        Ok(Done(comment))
    }
}

/// Removes an item with all that it holds, and says whether it was there. For an item that is the
/// destination itself, only what the archive would put in it is removed.
fn remove(destination: &Destination, root: &Path, item: &Item, listing: &Listing) -> Result<bool> {
    let path = item.path()?;
    let paths = if path.as_os_str().is_empty() { listing.children()? } else { [path].into() };
    let mut was_there = false;
    for path in paths.iter().filter(|path| files::is_taken(&root.join(path))) {
        was_there |= destination.find(path)?.entry().remove()?;
    }
    Ok(was_there)
}

/// A list for a comment, with each item on a new line.
fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("\n- {item}")).collect()
}
