//! Compiled kernels on disk. The cache is disposable: any failure to read or write it is a miss.

use std::fs;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use blake3::{Hash, OUT_LEN};

use super::search::chosen_folder;

const MAX_BYTES: u64 = 256 << 20;

/// A process checks the cache's size at its first write, and then at every so many.
const WRITES_PER_TRIM: usize = 64;

/// Ends the name of every file that the cache makes, and so of every file that it may delete.
const SUFFIX: &str = ".cuarray-kernel";

pub(super) struct DiskCache {
    pub folder: PathBuf,
    max_bytes: u64,
    writes: AtomicUsize,
}

impl DiskCache {
    /// The user's cache, if there is a place for one.
    pub fn for_user() -> Option<Self> {
        let folder =
            chosen_folder("CUARRAY_CACHE_DIR").or_else(|| Some(dirs::cache_dir()?.join("cuarray")))?;
        Some(Self::new(folder, MAX_BYTES))
    }

    fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, writes: AtomicUsize::new(0) }
    }

    fn path(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }

    /// A file is a checksum and then the cubin. The checksum takes the key in, so a misplaced file fails it too.
    pub fn read(&self, key: &Hash) -> Option<Vec<u8>> {
        let (mut file, mut bytes) = (fs::File::open(self.path(key)).ok().filter(is_trusted)?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, cubin) = bytes.split_first_chunk::<OUT_LEN>()?;
        (blake3::keyed_hash(key.as_bytes(), cubin) == *checksum).then(|| cubin.to_vec())
    }

    pub fn write(&self, key: &Hash, cubin: &[u8]) -> io::Result<()> {
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(blake3::keyed_hash(key.as_bytes(), cubin).as_bytes())?;
        file.write_all(cubin)?;
        file.persist(self.path(key))?;
        if self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WRITES_PER_TRIM) {
            self.trim()
        } else {
            Ok(())
        }
    }

    /// Deletes the oldest files beyond the limit.
    fn trim(&self) -> io::Result<()> {
        let ours = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        let described = ours.filter_map(|entry| {
            entry.metadata().and_then(|about| Ok((about.modified()?, about.len(), entry.path()))).ok()
        });
        let mut files: Vec<_> = described.collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                // Another process may have been first.
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

/// A checksum stops no forgery, so only this user or root may have written a file, even in a shared folder.
#[cfg(target_os = "linux")]
fn is_trusted(file: &fs::File) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it has no preconditions.
    let user = unsafe { libc::geteuid() };
    file.metadata().is_ok_and(|about| [user, 0].contains(&about.uid()) && about.mode() & 0o022 == 0)
}

#[cfg(not(target_os = "linux"))]
fn is_trusted(_: &fs::File) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(folder.path().join("not/yet/there"), MAX_BYTES);
        let (key, other) = (blake3::hash(b"one"), blake3::hash(b"other"));
        assert_eq!(cache.read(&key), None);
        cache.write(&key, b"cubin").unwrap();
        assert_eq!(cache.read(&key).unwrap(), b"cubin");

        let good = fs::read(cache.path(&key)).unwrap();
        fs::copy(cache.path(&key), cache.path(&other)).unwrap();
        assert_eq!(cache.read(&other), None);
        for position in 0..good.len() {
            let mut flipped = good.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped, &good[..position]] {
                fs::write(cache.path(&key), damaged).unwrap();
                assert_eq!(cache.read(&key), None);
            }
        }
    }

    #[test]
    fn trimming_bounds_the_cache_and_spares_other_files() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), [0; 5000]).unwrap();
        let cache = DiskCache::new(folder.path().into(), 1000);
        for entry in 0..=WRITES_PER_TRIM {
            cache.write(&blake3::hash(&entry.to_le_bytes()), &[0; 100 - OUT_LEN]).unwrap();
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 10 + 1);
        assert!(folder.path().join("notes.txt").exists());
    }
}
