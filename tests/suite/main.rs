//! The integration tests. Each body runs on the CPU and on the GPU; without a GPU, that half shows as ignored.

#[macro_use]
mod harness;
mod loops;
mod support;

fn main() {
    harness::run();
}
