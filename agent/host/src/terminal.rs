//! What the terminal on standard output can show.

use std::{
    env,
    io::{self, IsTerminal},
};

use skosh_data::output::{Format, Style};

/// Colour only on a terminal, and as with Salt never on Windows, whose older consoles lack it.
pub fn style(format: Format) -> Style {
    let declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|term| term == "dumb");
    let colour = !declined && !cfg!(windows) && io::stdout().is_terminal();
    Style { format, colour, indent: None }
}
