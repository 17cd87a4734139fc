//! `file.shortcut`.

use skosh_os::shortcut::Shortcut;

use crate::{
    apply::{Done, State, Verdict, Would},
    system::{
        files,
        files::{At, Attributes, Scratch, Text},
    },
};

pub(super) fn shortcut(state: &mut State<'_>) -> Verdict {
    let (path, name, target) = (state.path()?, state.name, state.required("target")?);
    let is_web = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("lnk") => false,
        Some("url") if !target.contains(char::is_control) => true,
        _ => return Err("Name must end with either \".lnk\" or \".url\"".into()),
    };
    let text = |name| state.text(name).unwrap_or_default();
    let icon = text("icon_location");
    let indexed =
        icon.rsplit_once(',').and_then(|(file, index)| Some((file, index.trim().parse().ok()?)));
    let (icon, icon_index) = indexed.unwrap_or((&icon, 0));
    let [target_path, folder, icon] =
        [&target, &text("working_dir"), icon].map(|path| path.replace('/', "\\"));
    let wanted = Shortcut {
        texts: [target_path, text("description"), folder, text("arguments"), icon],
        icon_index,
    };
    let address = format!("URL={target}");
    let is_right = match is_web {
        true => {
            Text::read(&path, None).is_ok_and(|text| text.body.lines().any(|line| line == address))
        }
        false => Shortcut::read(&path).is_ok_and(|found| found.is_like(&wanted)),
    };

    let is_in_the_way = path.is_dir() || path.is_symlink();
    if is_right {
        return Ok(Done(format!("The shortcut \"{name}\" is present")));
    } else if is_in_the_way && !state.flag("force") && !state.has("backupname") {
        return Err(
            format!("Directory or symlink exists where the shortcut \"{name}\" should be").into()
        );
    } else if state.test && path.exists() {
        state.change("change", name);
        return Ok(Would(format!(
            "Shortcut \"{name}\" target is set to be changed to \"{target}\""
        )));
    } else if state.test {
        state.change("new", name);
        return Ok(Would(format!("Shortcut \"{name}\" to \"{target}\" is set for creation")));
    }
    let folder = files::parent(&path);
    if !folder.is_dir() && !state.flag("makedirs") {
        return Err(
            format!("Directory \"{}\" for shortcut is not present", folder.display()).into()
        );
    }
    files::make_folders(folder, &Attributes::default())?;
    let scratch = Scratch::new(Some(folder))?;
    let draft = scratch.file_like(name);
    match is_web {
        true => files::write(&draft, format!("[InternetShortcut]\r\n{address}\r\n").as_bytes())?,
        false => wanted.write(&draft).at(&path)?,
    }
    if let Some(backup) = state.text("backupname").filter(|_| is_in_the_way) {
        super::back_up(state, &path, &backup)?;
    }
    files::move_over(&draft, &path)?;
    state.change("new", name);
    Ok(Done(format!("Created new shortcut {name} -> {target}")))
}
