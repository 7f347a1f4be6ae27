//! Ops whose CUDA is the user's.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Arm, Op, Output};

/// The op of this many operands whose CUDA is the function body `body`. It has no Rust body.
///
/// An op's identity is its address, so each is made once and kept, as its kernels are.
pub(crate) fn custom(operands: usize, body: &str) -> &'static Op {
    type Known = [FxHashMap<String, &'static Op>; 3];
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let known = &mut KNOWN.lock()[operands - 1];
    if let Some(op) = known.get(body) {
        return op;
    }
    let op = Box::leak(Box::new(Op {
        name: "custom",
        parameters: &["x", "y", "z"][..operands],
        output: Output::Same,
        cost: 8,
        arm: |_| Some(Arm { rust: |_, _, _| unreachable!("it is applied only on a GPU"), cuda: "" }),
        custom: Some(
            format!("[&]() -> T {{\n#line 1 \"body\"\n{body}\n}}()\n#line 1 \"cuarray.cu\"\n").leak(),
        ),
    }));
    known.insert(body.into(), op);
    op
}
