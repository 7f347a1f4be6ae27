//! NumPy reads what cuarray writes. Run with `cargo test --test numpy -- --ignored`.

use std::path::Path;
use std::process::Command;

use cuarray::prelude::*;
use cuarray::{AnyExpr, Element, save_npz, save_npz_compressed};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// Saves NumPy's own arrays of one type again, in each format.
fn copy<T: Element>(code: &str, folder: &Path) -> Result<()> {
    let mut original = Device::auto()?.load_npz(format!("{FIXTURES}/compressed.npz"))?;
    let mut arrays = Vec::new();
    for name in ["plain", "fortran", "big", "scalar", "empty"] {
        let array = original.get::<T>(&format!("{code}_{name}"))?;
        array.save_npy(folder.join(format!("{code}_{name}.npy")))?;
        arrays.push((name, array));
    }
    let named: Vec<_> = arrays.iter().map(|(name, array)| (*name, array as &dyn AnyExpr)).collect();
    save_npz(folder.join(format!("{code}.npz")), &named)?;
    save_npz_compressed(folder.join(format!("{code}_small.npz")), &named)
}

#[test]
#[ignore = "needs python3 with NumPy"]
fn numpy_reads_every_type_and_format() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    macro_rules! each {
        ($($type:ident $code:literal)*) => { $(copy::<$type>($code, folder.path())?;)* };
    }
    each!(bool "b1" i8 "i1" i16 "i2" i32 "i4" i64 "i8" u8 "u1" u16 "u2" u32 "u4" u64 "u8");
    each!(f16 "f2" f32 "f4" f64 "f8" Complex32 "c8" Complex64 "c16");
    let check = Command::new("python3").arg(format!("{FIXTURES}/files.py")).arg(folder.path()).status();
    assert!(check.unwrap().success());
    Ok(())
}
