//! The integration tests. Each body runs on the CPU and on the GPU; without a GPU, that half shows as ignored.

#[macro_use]
mod harness;
mod edge_cases;
mod fixtures;
mod long_reductions;
mod loops;
mod numpy_elementwise;
mod numpy_reductions;
mod operators;
mod support;

fn main() {
    harness::run();
}
