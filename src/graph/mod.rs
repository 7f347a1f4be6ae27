//! Lazy expressions: building them, deciding where fusion stops, and running them. All untyped.

mod build;
mod cache;
mod composite;
mod cuts;
mod evaluate;
mod explain;
mod lower;
mod node;
mod operators;
mod pairs;
mod product;
mod rows;
mod scatter;
mod schedule;
mod signature;
mod write;

pub(crate) mod arrange;
pub(crate) mod batches;
pub(crate) mod complex;
pub(crate) mod histogram;
pub(crate) mod norms;
pub(crate) mod order;
pub(crate) mod ranges;
pub(crate) mod statistics;

pub(crate) use build::Lazy;
pub(crate) use evaluate::{data, evaluate, fetch, row_major, transfer};
pub use explain::Explanation;
pub(crate) use explain::explain;
pub(crate) use node::{Fault, Kind, Node};
pub(crate) use schedule::{Plan, Planner};
