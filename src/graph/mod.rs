//! Lazy expressions: building them, deciding where fusion stops, and running them. All untyped.

mod build;
mod cuts;
mod evaluate;
mod explain;
mod lower;
mod node;
mod operators;
mod schedule;

pub(crate) mod complex;
pub(crate) mod statistics;

pub(crate) use build::Lazy;
pub(crate) use evaluate::{evaluate, fetch};
pub use explain::Explanation;
pub(crate) use explain::explain;
pub(crate) use node::{Fault, Kind, Node};
pub(crate) use schedule::{Plan, Planner};
