//! Several servers, or *nodes*, that each have their own file, and share a log in PostgreSQL.
//!
//! One node, the *leader*, runs the service. Each batch of its writes becomes an *entry* of the log
//! before it is committed to the leader's file. The others, the *followers*, repeat the entries in
//! their own files, and pass requests on to the leader.
//!
//! A node leads for one *term*, under a *lease* that it keeps renewing. Two rules make that safe:
//!
//! - The *fence*: PostgreSQL takes an entry only as the next one, and only from the current term.
//! - A leader answers only while its lease holds, and nobody takes over until it has run out. Each
//!   node measures that time by itself, so no two clocks need to agree.

mod address;
pub mod commands;
mod follower;
mod forward;
mod front;
mod head;
mod lag;
mod leader;
mod lease;
mod log;
mod node;
mod postgres;
mod problem;
mod roster;
mod snapshot;
mod trimmer;
pub mod upkeep;
mod watcher;

pub use address::Address;
pub use follower::Follower;
pub use leader::Term;
pub use node::Node;
pub use problem::Problem;
pub use trimmer::Trimmer;
pub use watcher::Watcher;
