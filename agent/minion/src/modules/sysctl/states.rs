//! `sysctl.present`.

use super::setting::Setting;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("sysctl.present", present)];

fn present(state: &mut State<'_>) -> Verdict {
    let (name, value) = (state.name, state.required("value")?);
    let setting = Setting::read(name, &value, state.text("config").as_deref())?;
    if setting.is_live && setting.is_saved() {
        return Ok(Done(format!("Sysctl value {name} = {value} is already set")));
    } else if state.test {
        return Ok(Would(match (setting.is_live, setting.saved()) {
            (true, _) => format!(
                "Sysctl value is currently set on the running system but not in a config file. \
                 Sysctl option {name} set to be changed to {value} in config file."
            ),
            (false, Some(_)) => format!("Sysctl option {name} would be changed to {value}"),
            (false, None) => format!("Sysctl option {name} set to be changed to {value}"),
        }));
    }
    setting.persist()?;
    state.change(name, state.get("value").clone());
    Ok(Done(format!("Updated sysctl value {name} = {value}")))
}
