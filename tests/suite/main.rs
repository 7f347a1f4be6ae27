//! The integration tests. Each body runs on the CPU and on the GPU; without a GPU, that half shows as ignored.

#[macro_use]
mod harness;
mod cdist;
mod cdist_reduced;
mod cdist_routes;
mod center_of_mass;
mod components;
mod create;
mod display;
mod edge_cases;
mod fixtures;
mod fusion;
mod gathered;
mod histograms;
mod huge;
mod indexing;
mod knn;
mod layouts;
mod long_reductions;
mod loops;
mod measurements;
mod memory;
mod metrics;
mod numpy_elementwise;
mod numpy_order;
mod numpy_reductions;
mod operators;
mod placement;
mod properties;
mod repeats;
mod scans;
mod sorting;
mod support;
mod views;
mod writes;

fn main() {
    harness::run();
}
