//! `.npy` and `.npz` files. `tests/fixtures/files.py` wrote the archives with NumPy.

use std::fs;
use std::path::{Path, PathBuf};

use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Npz, save_npz, save_npz_compressed};
use ndarray::ArrayD;

use crate::support::{assert_error, assert_same, random, upload};

const COMPRESSED: &[u8] = include_bytes!("../fixtures/compressed.npz");
const STORED: &[u8] = include_bytes!("../fixtures/stored.npz");

fn file(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    fs::write(folder.join(name), bytes).unwrap();
    folder.join(name)
}

fn npy(descriptor: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descriptor}, 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn sample<T>(convert: impl Fn(f64) -> T) -> ArrayD<T> {
    ArrayD::from_shape_fn(vec![2, 3, 4], |at| convert(((at[0] * 12 + at[1] * 4 + at[2]) * 5 % 101) as f64))
}

fn check<T: Element>(archive: &mut Npz, code: &str, convert: impl Fn(f64) -> T) -> Result<()> {
    let mut get = |name: &str| archive.get::<T>(&format!("{code}_{name}"));
    let expected = sample(&convert);
    assert_same(&*get("plain")?, &expected);
    assert_same(&*get("big")?, &expected);
    // Reordering would compile a kernel for each type.
    if T::DTYPE.size() == 4 || !get("plain")?.device().is_cuda() {
        assert_same(&*get("fortran")?, &expected);
    }
    assert_same(&*get("scalar")?, &ndarray::arr0(convert(5.0)));
    assert_eq!(get("empty")?.shape(), [2, 0, 4]);
    Ok(())
}

tests! {
    fn whatever_numpy_saves_loads(device) {
        let folder = tempfile::tempdir().unwrap();
        let mut archive = device.load_npz(file(folder.path(), "a.npz", COMPRESSED))?;
        macro_rules! each {
            ($($type:ident $code:literal)*) => { $(check(&mut archive, $code, $type::from_f64)?;)* };
        }
        each!(bool "b1" i8 "i1" i16 "i2" i32 "i4" i64 "i8" u8 "u1" u16 "u2" u32 "u4" u64 "u8" f16 "f2" f32 "f4" f64 "f8");
        check(&mut archive, "c8", |x| Complex32::new(x as f32, -x as f32))?;
        check(&mut archive, "c16", |x| Complex64::new(x, -x))?;
        assert_error(archive.get::<f32>("f8_big"), ErrorKind::File, &["a.npz", "f8_big", "f64", "not f32"]);
        assert_error(archive.get::<u32>("text"), ErrorKind::File, &["<U1", "not u32"]);
        assert_error(archive.get::<u64>("records"), ErrorKind::File, &["records"]);

        let mut archive = device.load_npz(file(folder.path(), "b.npz", STORED))?;
        assert_eq!(archive.names(), ["plain", "v2", "v3"]);
        for name in archive.names().to_vec() {
            assert_same(&*archive.get::<f32>(&name)?, &sample(|x| x as f32));
        }
        assert_error(archive.get::<f32>("x"), ErrorKind::File, &["\"x\"", "b.npz", "\"v2\"", file!()]);
    }

    fn saved_expressions_load_again(device) {
        let folder = tempfile::tempdir().unwrap();
        let (host, path) = (random::<f32>(1, &[700, 501], -1.0, 1.0), folder.path().join("x"));
        let x = upload(device, &host)?;
        x.t().save_npy(&path)?;
        assert_same(&*device.load_npy::<f32>(&path)?, &host.t());
        for save in [save_npz, save_npz_compressed] {
            save(&path, &[("row", &x.slice(s![3])), ("signs", &x.slice(s![0]).less(0.0))])?;
            let mut archive = device.load_npz(&path)?;
            assert_same(&*archive.get::<f32>("row")?, &host.slice(ndarray::s![3, ..]));
            assert_same(&*archive.get::<bool>("signs")?, &host.slice(ndarray::s![0, ..]).mapv(|x| x < 0.0));
        }
    }

    fn other_writers_headers_load(device) {
        let folder = tempfile::tempdir().unwrap();
        let path = |descriptor, shape| file(folder.path(), "x.npy", &npy(descriptor, shape, &[0x80, 0x3f, 0, 0x40]));
        // Python 2's extents, and the bfloat16 of ml_dtypes.
        assert_eq!(device.load_npy::<u8>(path("'|u1'", "(2L, 2L)"))?.shape(), [2, 2]);
        assert_eq!(device.load_npy::<bf16>(path("'<V2'", "(2,)"))?.to_vec()?, [1.0, 2.0].map(bf16::from_f32));
    }

    fn large_files_pass_through_in_bands(device) {
        let folder = tempfile::tempdir().unwrap();
        let (host, path): (Vec<u64>, _) = ((0..(36 << 17) + 3).collect(), folder.path().join("x"));
        let x = device.array(&host, [host.len()])?;
        x.slice(s![1..]).save_npy(&path)?;
        let bytes = fs::read(&path).unwrap();
        assert!(bytes[128..] == *bytemuck::cast_slice(&host[1..]), "the file has other bytes");
        assert!(device.load_npy::<u64>(&path)?.to_vec()? == host[1..], "the array has other values");
    }

    fn bad_files_are_errors_that_name_them(device) {
        let folder = tempfile::tempdir().unwrap();
        let load = |bytes: &[u8]| device.load_npy::<f32>(file(folder.path(), "bad.npy", bytes));
        let good = npy("'<f4'", "(2,)", &[0; 8]);
        assert_eq!(load(&good)?.to_vec()?, [0.0; 2]);
        for len in 0..good.len() {
            assert_error(load(&good[..len]), ErrorKind::File, &["load_npy", "bad.npy", file!()]);
        }
        assert_error(load(&npy("'<f4'", "(1000000000000,)", &[0; 8])), ErrorKind::File, &["4000000000000 bytes", "has 8"]);
        assert_error(load(&npy("'<f4'", "(4294967296, 4294967296)", &[])), ErrorKind::Shape, &["too many elements"]);
        assert_error(load(&npy("'<f4'", "(-1,)", &[])), ErrorKind::File, &["damaged"]);
        assert_error(load(&npy("'<f4'", &"(".repeat(5000), &[])), ErrorKind::File, &["damaged"]);
        assert_error(load(&npy("'|O'", "(1,)", &[])), ErrorKind::File, &["|O", "not f32"]);
        assert_error(load(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}\n"), ErrorKind::File, &["claims 4294967295 bytes"]);
        assert_error(load(STORED), ErrorKind::File, &["not in the npy format", "load_npz"]);
        assert_error(device.load_npy::<f32>(folder.path().join("none")), ErrorKind::File, &["none"]);
        assert_error(device.load_npz(file(folder.path(), "cut.npz", &STORED[..300])), ErrorKind::File, &["cut.npz"]);

        let mut flipped = STORED.to_vec();
        flipped[200] ^= 1;
        let mut archive = device.load_npz(file(folder.path(), "flipped.npz", &flipped))?;
        assert_error(archive.get::<f32>("plain"), ErrorKind::File, &["flipped.npz", "checksum"]);

        let mut archive = {
            let (x, path) = (device.zeros::<f32>([90_000])?, folder.path().join("shrunk.npz"));
            save_npz(&path, &[("x", &x)])?;
            let mut bytes = fs::read(&path).unwrap();
            let extent = bytes.windows(5).position(|text| text == b"90000").unwrap();
            bytes[extent] = b'1';
            device.load_npz(file(folder.path(), "shrunk.npz", &bytes))?
        };
        assert_error(archive.get::<f32>("x"), ErrorKind::File, &["shrunk.npz", "checksum"]);

        let odd = device.load_npy::<bool>(file(folder.path(), "odd.npy", &npy("'|b1'", "(2,)", &[0, 7])))?;
        assert_eq!(odd.to_vec()?.iter().map(|&x| x as u8).collect::<Vec<_>>(), [0, 1]);
    }

    fn a_failed_save_leaves_the_old_file(device) {
        let folder = tempfile::tempdir().unwrap();
        let (path, x) = (file(folder.path(), "old", b"old"), device.array(&[1.0_f32], [1])?);
        assert_error(x.astype::<bf16>().save_npy(&path), ErrorKind::Value, &["bf16", "astype"]);
        assert_error(save_npz(&path, &[("x", &x), ("y", &x.sum(3))]), ErrorKind::Axis, &["axis 3"]);
        assert_error(save_npz(&path, &[("x", &x), ("x", &x)]), ErrorKind::File, &["\"x\""]);
        assert_error(x.save_npy(folder.path()), ErrorKind::File, &["not a regular file"]);
        assert_error(x.save_npy(folder.path().join("none/x")), ErrorKind::File, &["none"]);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
