//! Rows, columns and features that reach each strategy for distances on an H100. A unit test holds them to that.

pub const FEW: [usize; 3] = [391, 404, 11];
pub const FEW_LONG: [usize; 3] = [391, 404, 43];
pub const FEW_TURNED: [usize; 3] = [60_011, 7, 9];
pub const FEW_NARROW: [usize; 3] = [20_011, 131, 3];
pub const FEW_TALL: [usize; 3] = [2003, 2029, 24];
pub const GENERAL: [usize; 3] = [131, 250, 530];
pub const DIRECT: [usize; 3] = [2003, 2029, 139];
pub const DIRECT_LOW: [usize; 3] = [37, 45_001, 65];
pub const DIRECT_TURNED: [usize; 3] = [45_001, 37, 65];
pub const TENSOR: [usize; 3] = [901, 904, 203];
pub const TENSOR_ALIGNED: [usize; 3] = [1161, 903, 128];
pub const TENSOR_LONG: [usize; 3] = [640, 640, 4100];

/// Likewise where the matrix is reduced down its columns.
pub const FOLDED_GENERAL: [usize; 3] = [397, 411, 57];
pub const FOLDED_DIRECT: [usize; 3] = [1500, 1429, 65];
pub const FOLDED_TENSOR: [usize; 3] = [797, 811, 200];
pub const FOLDED_TENSOR_TALL: [usize; 3] = [70_000, 50, 96];
