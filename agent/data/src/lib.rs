//! Values as Salt has them, and their forms as text. It does no I/O. Internal to Skosh: no stable API.

pub mod args;
pub mod calendar;
pub mod glob;
pub mod output;
#[cfg(any(test, feature = "seeded"))]
pub mod seeded;
pub mod text;
pub mod traverse;
pub mod value;
pub mod yaml;
