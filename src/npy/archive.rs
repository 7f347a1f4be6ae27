//! `.npz`: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::format::{self, Source};
use super::{concerning, failed, replace};
use crate::array::{Array, AsExpr};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Result, ensure, error};
use crate::graph::Lazy;

const SUFFIX: &str = ".npy";

/// An open `.npz` file, whose arrays are read one at a time. [`Device::load_npz`] makes one.
///
/// NumPy: `np.lib.npyio.NpzFile`.
///
/// ```
/// # use cuarray::{save_npz, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// let x = Device::cpu().array(&[1, 5], [2])?;
/// save_npz(&path, &[("low", &x.min(..)), ("high", &x.max(..))])?;
/// let mut file = Device::cpu().load_npz(&path)?;
/// assert_eq!((file.get::<i32>("high")? - file.get::<i32>("low")?).item()?, 4);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Debug)]
pub struct Npz {
    device: Device,
    path: PathBuf,
    names: Vec<String>,
    archive: ZipArchive<BufReader<File>>,
}

impl Device {
    /// Opens a `.npz` file, compressed or not, whose arrays will load to this device.
    ///
    /// NumPy: `np.load(path)`.
    ///
    /// ```
    /// # use cuarray::{prelude::*, save_npz};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("data.npz");
    /// let device = Device::cpu();
    /// let x = device.array(&[1.5_f32, -2.0], [2])?;
    /// save_npz(&path, &[("x", &x), ("positive", &x.greater(0.0))])?;
    /// assert_eq!(device.load_npz(&path)?.get::<bool>("positive")?.to_vec()?, [true, false]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be read, or is not a zip archive.
    #[track_caller]
    pub fn load_npz(&self, path: impl AsRef<Path>) -> Result<Npz> {
        let path = path.as_ref();
        concerning("load_npz", &path.display(), || Npz::open(self, path))
    }
}

impl Npz {
    fn open(device: &Device, path: &Path) -> Result<Self> {
        let archive = ZipArchive::new(BufReader::new(File::open(path).map_err(failed)?)).map_err(failed)?;
        let names =
            archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(SUFFIX)?.into())).collect();
        Ok(Self { device: device.clone(), path: path.into(), names, archive })
    }

    /// The names of its arrays, in the file's order.
    ///
    /// NumPy: `file.files`.
    ///
    /// ```
    /// # use cuarray::{save_npz, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("data.npz");
    /// let x = Device::cpu().array(&[1, 5], [2])?;
    /// save_npz(&path, &[("x", &x), ("mean", &x.mean(..))])?;
    /// assert_eq!(Device::cpu().load_npz(&path)?.names(), ["x", "mean"]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    #[doc(alias = "files")]
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Loads the array of this name.
    ///
    /// NumPy: `file[name]`.
    ///
    /// ```
    /// # use cuarray::{save_npz, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("data.npz");
    /// save_npz(&path, &[("x", &Device::cpu().array(&[1_i32, 5], [2])?)])?;
    /// let mut file = Device::cpu().load_npz(&path)?;
    /// assert_eq!(file.get::<i32>("x")?.to_vec()?, [1, 5]);
    /// assert!(file.get::<i64>("x").is_err()); // nothing is converted
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is none, and as for [`Device::load_npy`].
    #[track_caller]
    pub fn get<T: Element>(&mut self, name: &str) -> Result<Array<T>> {
        concerning("get", &format_args!("{name:?} in {}", self.path.display()), || {
            let names = &self.names;
            ensure!(names.iter().any(|other| other == name), File, "there is no such array among {names:?}");
            let mut member = self.archive.by_name(&format!("{name}{SUFFIX}")).map_err(failed)?;
            let source = Source { length: Some(member.size()), stream: &mut member, file: None };
            let node = format::read(source, T::DTYPE, &self.device)?;
            // The checksum is checked at the end, which a damaged shape may fall short of.
            io::copy(&mut member, &mut io::sink()).map_err(failed)?;
            Ok(Array::new(node))
        })
    }
}

/// An [`Array`] or [`Expr`](crate::Expr) of any element type, for [`save_npz`].
///
/// ```
/// # use cuarray::{AnyExpr, save_npz, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// let x = Device::cpu().array(&[1.5_f32, -2.0], [2])?;
/// let signs = x.signbit();
/// let arrays: Vec<(&str, &dyn AnyExpr)> = vec![("x", &x), ("signs", &signs)];
/// save_npz(&path, &arrays)?;
/// assert_eq!(Device::cpu().load_npz(&path)?.names().len(), 2);
/// # Ok::<(), cuarray::Error>(())
/// ```
pub trait AnyExpr {
    #[doc(hidden)]
    fn untyped(&self) -> Untyped<'_>;
}

pub struct Untyped<'e>(&'e Lazy);

impl<E: AsExpr> AnyExpr for E {
    fn untyped(&self) -> Untyped<'_> {
        Untyped(&self.as_expr().lazy)
    }
}

/// Runs named expressions one after another, and saves them as a `.npz` file. See [`Device::load_npz`].
///
/// NumPy: `np.savez(path, **arrays)`.
///
/// ```
/// # use cuarray::{save_npz, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// let x = Device::cpu().array(&[1, 5], [2])?;
/// save_npz(&path, &[("x", &x)])?;
/// assert!(save_npz(&path, &[("y", &x), ("y", &x)]).is_err());
/// assert_eq!(Device::cpu().load_npz(&path)?.names(), ["x"]); // the old file is whole
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// If a name comes twice, and as for [`save_npy`](crate::Expr::save_npy).
#[doc(alias = "savez")]
#[track_caller]
pub fn save_npz(path: impl AsRef<Path>, arrays: &[(&str, &dyn AnyExpr)]) -> Result<()> {
    save("save_npz", path.as_ref(), arrays, CompressionMethod::Stored)
}

/// [`save_npz`], with compression.
///
/// NumPy: `np.savez_compressed(path, **arrays)`.
///
/// ```
/// # use cuarray::{save_npz_compressed, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// save_npz_compressed(&path, &[("zeros", &Device::cpu().zeros::<f32>([10_000])?)])?;
/// assert!(std::fs::metadata(&path).unwrap().len() < 1000);
/// # Ok::<(), cuarray::Error>(())
/// ```
///
/// # Errors
/// As for [`save_npz`].
#[doc(alias = "savez_compressed")]
#[track_caller]
pub fn save_npz_compressed(path: impl AsRef<Path>, arrays: &[(&str, &dyn AnyExpr)]) -> Result<()> {
    save("save_npz_compressed", path.as_ref(), arrays, CompressionMethod::Deflated)
}

#[track_caller]
fn save(
    op: &'static str,
    path: &Path,
    arrays: &[(&str, &dyn AnyExpr)],
    method: CompressionMethod,
) -> Result<()> {
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    concerning(op, &path.display(), || {
        replace(path, &|sink, file| {
            let (mut archive, file) =
                (ZipWriter::new(sink), (method == CompressionMethod::Stored).then_some(file));
            for (name, array) in arrays {
                let started = archive.start_file(format!("{name}{SUFFIX}"), options);
                started.map_err(|cause| error!(File, "cannot add {name:?}: {cause}"))?;
                format::write(&mut archive, file, array.untyped().0)?;
            }
            archive.finish().map(drop).map_err(failed)
        })
    })
}
