//! The integration tests. Each body runs on the CPU and on the GPU; without a GPU, that half shows as ignored.

#[macro_use]
mod harness;
mod cdist;
mod cdist_reduced;
mod cdist_reference;
mod cdist_routes;
mod cdist_shapes;
mod cdist_whole;
mod center_of_mass;
mod components;
mod cpu_loops;
mod create;
mod custom;
mod diagnostics;
mod display;
mod edge_cases;
mod elementary;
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
mod matmul;
mod measurements;
mod memory;
mod metric_ranges;
mod metrics;
#[cfg(feature = "npy")]
mod npy;
mod numpy_elementwise;
mod numpy_order;
mod numpy_reductions;
mod operators;
mod placement;
mod properties;
mod random;
mod rearranged;
mod repeats;
mod scans;
mod segments;
mod sharing;
mod sorting;
mod support;
mod threads;
mod transfers;
mod views;
mod writes;

fn main() {
    harness::run();
}
