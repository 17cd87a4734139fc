//! One bad template, mount, job or link hurts only itself. The programs are real, and run under
//! caps on memory and time.

mod links;
mod roots;
mod templates;
