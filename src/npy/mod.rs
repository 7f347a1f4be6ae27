//! NumPy's `.npy` and `.npz` files.

mod archive;
mod format;
mod header;

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;

pub use archive::{AnyExpr, Npz, save_npz, save_npz_compressed};

use crate::array::{Array, Expr};
use crate::device::Device;
use crate::dtype::Element;
use crate::error::{Error, Result, Site, ensure, error};
use format::Source;

impl Device {
    /// Loads a `.npy` file whose elements are `T`, in either byte order. Fortran order stays as strides.
    ///
    /// NumPy: `np.load(path)`.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("x.npy");
    /// let device = Device::cpu();
    /// device.arange(0_i32, 6, 1)?.reshape([2, 3]).save_npy(&path)?;
    /// assert_eq!(device.load_npy::<i32>(&path)?.shape(), [2, 3]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be read, is damaged or holds another type, or memory runs out.
    #[doc(alias = "load")]
    #[track_caller]
    pub fn load_npy<T: Element>(&self, path: impl AsRef<Path>) -> Result<Array<T>> {
        let path = path.as_ref();
        concerning("load_npy", &path.display(), || {
            let file = File::open(path).map_err(failed)?;
            let length = file.metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
            let source = Source { stream: &mut BufReader::new(&file), length, file: length.and(Some(&file)) };
            format::read(source, T::DTYPE, self).map(Array::new)
        })
    }
}

impl<T: Element> Expr<T> {
    /// Runs the expression, and saves it as a `.npy` file with exactly this path.
    ///
    /// NumPy: `np.save(path, x)`, which adds `.npy` to a path that lacks it.
    ///
    /// ```
    /// # use cuarray::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("x.npy");
    /// let x = Device::cpu().array(&[1.5_f32, -2.0], [2])?;
    /// x.abs().save_npy(&path)?;
    /// assert!(x.astype::<bf16>().save_npy(&path).is_err());
    /// assert_eq!(Device::cpu().load_npy::<f32>(&path)?.to_vec()?, [1.5, 2.0]);
    /// # Ok::<(), cuarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be written or `T` is `bf16`, which NumPy lacks, and as for [`eval`](Self::eval). Any old
    /// file is then unchanged.
    #[doc(alias = "save")]
    #[track_caller]
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        concerning("save_npy", &path.display(), || {
            replace(path, &|sink, file| format::write(sink, Some(file), &self.lazy))
        })
    }
}

fn failed(cause: impl std::error::Error) -> Error {
    error!(File, "{cause}")
}

/// Runs `work`, and names the file and the call `op` in its error.
#[track_caller]
fn concerning<T>(
    op: &'static str,
    file: &dyn std::fmt::Display,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    Site::here(op).blame(|| work().map_err(|cause| Error::new(cause.kind(), format!("{file}: {cause}"))))
}

/// Writes a new file beside `path`, which takes its place only once it is whole.
fn replace(path: &Path, write: &dyn Fn(&mut BufWriter<&File>, &File) -> Result<()>) -> Result<()> {
    // A link goes on pointing at the file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), File, "it is not a regular file");
    ensure!(old.as_ref().is_none_or(|old| !old.permissions().readonly()), File, "it is read-only");
    // `create_new` gives the permissions of any new file, where tempfile's own are private.
    let folder = path.parent().unwrap_or(&path);
    let new = tempfile::Builder::new().make_in(folder, |path| File::create_new(path)).map_err(failed)?;
    if let Some(old) = &old {
        new.as_file().set_permissions(old.permissions()).map_err(failed)?;
    }
    let mut sink = BufWriter::new(new.as_file());
    write(&mut sink, new.as_file())?;
    sink.flush().map_err(failed)?;
    drop(sink);
    if old.is_some() {
        // Otherwise a power cut after the rename could lose both files.
        new.as_file().sync_all().map_err(failed)?;
    }
    new.persist(&path).map(drop).map_err(failed)
}
