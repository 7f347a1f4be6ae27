//! The mark of a matrix product.

super::row::define_ops! {
    /// `x * y`, in a sum that a library may compute with its own order and rounding. See `plan::Product`.
    MATMUL = fn matmul(x, y) -> Same where Inexact, cost 1 {
        float | complex => x * y, "x * y";
    }
}
