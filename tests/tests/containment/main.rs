//! One bad template, mount, job or link hurts only itself. The programs are real, and run under
//! caps on memory and time.

mod links;
mod master_disk;
mod master_limits;
mod roots;
mod store_damage;
mod store_size;
mod templates;
