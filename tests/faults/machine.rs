//! A folder of mock libraries, and programs that run against it.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use cuarray::Result;
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

pub enum Entry {
    Test(&'static str, fn()),
    Program(&'static str, fn() -> Result<()>),
}

inventory::collect!(Entry);

/// Registers functions as `Test`s, or as `Program`s for [`Machine::run`].
macro_rules! register {
    ($kind:ident: $($name:ident),+) => {$(
        inventory::submit!($crate::machine::Entry::$kind(concat!(module_path!(), "::", stringify!($name)), $name));
    )+};
}

const PROGRAM: &str = "CUARRAY_TEST_PROGRAM";

pub fn main() -> Result<()> {
    let (program, mut trials) = (env::var(PROGRAM), Vec::new());
    for entry in inventory::iter::<Entry> {
        match (entry, &program) {
            (Entry::Program(path, body), Ok(name)) if path.ends_with(&format!("::{name}")) => return body(),
            (&Entry::Test(path, body), _) => {
                trials.push(Trial::test(path.trim_start_matches("faults::"), move || {
                    body();
                    Ok(())
                }))
            }
            _ => {}
        }
    }
    assert!(program.is_err(), "there is no program {program:?}");
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// The mock as a working driver and NVRTC, and as the toolkit's stub.
pub static MOCK: LazyLock<PathBuf> = LazyLock::new(|| build("working"));
pub static STUB: LazyLock<PathBuf> = LazyLock::new(|| build("stub"));

fn build(variant: &str) -> PathBuf {
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let built = folder.path().join("libmock.so");
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=debuginfo", "--cfg", variant, "-o"])
        .arg(&built);
    assert!(
        rustc
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/mock/cuda.rs"))
            .status()
            .unwrap()
            .success()
    );
    // Another run of the tests may be using the last one.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libmock-{variant}.so"));
    fs::rename(built, &kept).unwrap();
    kept
}

/// It starts with one working GPU, NVRTC and an empty kernel cache, and hides any real ones.
pub struct Machine {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        ["libcuda.so", "libcuda.so.1", "libnvrtc.so.13"]
            .into_iter()
            .fold(machine, |machine, name| machine.library(name, Some(&MOCK)))
    }

    /// With `None` it is an empty file, which cannot be loaded and ends the loader's search.
    pub fn library(self, name: &str, library: Option<&Path>) -> Self {
        let path = self.folder.path().join(name);
        fs::remove_file(&path).ok();
        library.map_or_else(|| fs::write(&path, []), |library| symlink(library, &path)).unwrap();
        self
    }

    pub fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.path().join("not/yet/there")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        let folders = ["LD_LIBRARY_PATH", "CUARRAY_NVRTC_DIR", "CUARRAY_CUBLAS_DIR"];
        command.envs(folders.map(|variable| (variable, self.folder.path())));
        command.envs(
            ["CUARRAY_DEVICE", "CUARRAY_NO_POOL", "CUARRAY_LINE_INFO"]
                .map(|variable| (variable, OsStr::new(""))),
        );
        command.env("CUARRAY_CACHE_DIR", self.cache()).env(PROGRAM, program).envs(self.variables.clone());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// What a program that must succeed prints.
    #[track_caller]
    pub fn run(&self, program: &str) -> String {
        printed(self.command(program).output().unwrap())
    }
}

#[track_caller]
pub fn printed(Output { status, stdout, stderr }: Output) -> String {
    let [stdout, stderr] =
        [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim_end().to_owned());
    assert!(status.success(), "{status}\n{stdout}\n{stderr}");
    stdout
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
