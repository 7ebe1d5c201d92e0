//! The SQL of spending, a file for each table or two.

pub mod agents;
pub mod answers;
pub mod authorizations;
pub mod grants;
pub mod ledgers;
pub mod parts;
pub mod services;
pub mod signals;
