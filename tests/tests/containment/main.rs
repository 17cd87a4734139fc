//! One bad template, mount, job or link hurts only itself. The programs are real, and run under
//! caps on memory and time.

mod links;
mod master_disk;
mod master_limits;
mod minion_disk;
mod minion_growth;
mod minion_jobs;
mod roots;
mod store_damage;
mod store_size;
mod templates;
mod trial;
