//! Where NVIDIA's libraries are looked for, and how to get one that is missing.

use std::env;
use std::path::{Path, PathBuf};

/// The oldest major version of CUDA that is supported.
pub(super) const MIN_MAJOR: u32 = 12;

/// The folder that an environment variable names, unless it is unset or empty.
pub(super) fn chosen_folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// An empty folder, which stands for the system loader's own search, and then the toolkit's.
pub(super) fn system_folders() -> Vec<PathBuf> {
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
    let libraries = toolkits.map(|root| Path::new(&root).join(if cfg!(windows) { "bin" } else { "lib64" }));
    [PathBuf::new()].into_iter().chain(libraries).collect()
}

/// What `pip install` takes to get one of NVIDIA's packages for a major version of CUDA.
pub(super) fn requirement(package: &str, major: u32) -> String {
    if major == 12 { format!("{package}-cu12") } else { format!("'{package}=={major}.*'") }
}
