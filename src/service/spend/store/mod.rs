//! The SQL of spending, a file for each table or two.

pub mod agents;
pub mod answers;
pub mod authorizations;
pub mod effects;
pub mod entries;
pub mod grants;
pub mod ledgers;
pub mod outcomes;
pub mod parts;
pub mod revocations;
pub mod search;
pub mod services;
pub mod signals;
pub mod thresholds;
