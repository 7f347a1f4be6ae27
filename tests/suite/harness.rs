//! Registers each test body once for each device.

use std::cell::RefCell;
use std::path::Path;
use std::sync::{PoisonError, RwLock};
use std::time::Instant;
use std::{env, fs, panic, process};

use cuarray::{Device, Result};
use libtest_mimic::{Arguments, Failed, Trial};

pub struct Test {
    pub path: &'static str,
    pub body: fn(&Device) -> Result<()>,
    /// Whether it needs the device to itself, as a test of memory use or launch counts does.
    pub alone: bool,
    /// Whether it has no meaning on the CPU, or is too large for it.
    pub gpu_only: bool,
    /// Whether its point is a route that only the CPU has.
    pub cpu_only: bool,
    /// Whether it takes many gigabytes. It is then `alone`, `gpu_only` and `unsanitized`, and no two run at once.
    pub large: bool,
    /// Whether it takes all of a GPU's memory. It is `large`, and runs when every other process has ended.
    pub greedy: bool,
    /// Whether compute-sanitizer leaves it out, as one whose point is load, a subprocess or the pool.
    pub unsanitized: bool,
    /// Whether racecheck alone leaves it out, as one that gives other tests' kernels far more to do in shared memory.
    pub unraced: bool,
}

inventory::collect!(Test);

/// Declares tests: `fn name(device) { ... }`, where `?` works. Attributes such as `#[alone]` set [`Test`]'s flags.
macro_rules! tests {
    ($($(#[$flag:ident])* fn $name:ident($device:ident) $body:block)*) => {$(
        fn $name($device: &cuarray::Device) -> cuarray::Result<()> {
            $body
            Ok(())
        }

        inventory::submit! {
            $crate::harness::Test {
                $($flag: true,)*
                ..$crate::harness::Test::new(concat!(module_path!(), "::", stringify!($name)), $name)
            }
        }
    )*};
}

impl Test {
    pub const fn new(path: &'static str, body: fn(&Device) -> Result<()>) -> Self {
        Self {
            path,
            body,
            alone: false,
            gpu_only: false,
            cpu_only: false,
            large: false,
            greedy: false,
            unsanitized: false,
            unraced: false,
        }
    }

    fn name(&self, on_gpu: bool) -> String {
        format!("{}::{}", self.path.trim_start_matches("suite::"), if on_gpu { "cuda" } else { "cpu" })
    }

    fn kind(&self) -> &'static str {
        match self {
            Self { greedy: true, .. } => "greedy",
            Self { large: true, .. } => "large",
            Self { unsanitized: true, .. } => "unsanitized",
            Self { unraced: true, .. } => "unraced",
            _ => "",
        }
    }

    fn is_alone(&self) -> bool {
        self.alone || self.large || self.greedy
    }

    fn run(&self, on_gpu: bool) -> Result<(), Failed> {
        static TURNS: [RwLock<()>; 2] = [RwLock::new(()), RwLock::new(())];
        let device = if on_gpu { Device::auto()? } else { Device::cpu() };
        if device.is_cuda() != on_gpu {
            return Err("there is no GPU".into());
        }
        let turn = &TURNS[usize::from(on_gpu)];
        let _alone = self.is_alone().then(|| turn.write().unwrap_or_else(PoisonError::into_inner));
        let _shared = (!self.is_alone()).then(|| turn.read().unwrap_or_else(PoisonError::into_inner));
        CURRENT.set(self.name(on_gpu));
        Ok((self.body)(&device)?)
    }
}

/// Names the sanitizer that `scripts/gpu-suite.sh` is running, if any.
const TOOL: &str = "CUARRAY_TEST_TOOL";

/// Whether racecheck is watching, which replays every access to shared memory on the host. A heavy test
/// then keeps only enough cases to reach each path of its kernels.
pub fn is_racecheck() -> bool {
    env::var_os(TOOL).is_some_and(|tool| tool == "racecheck")
}

/// Every third of many like cases under any sanitizer, where each launch and each buffer takes milliseconds, and
/// otherwise all.
pub fn thinned<T>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    cases.into_iter().step_by(if env::var_os(TOOL).is_some() { 3 } else { 1 })
}

/// Names the one test that a process is to run.
const ONLY: &str = "CUARRAY_TEST_ONLY";

thread_local!(static CURRENT: RefCell<String> = const { RefCell::new(String::new()) });

/// Whether the calling test has its process to itself. If not, this runs it in one that has these variables, and
/// asserts that it exits cleanly.
pub fn has_own_process(variables: &[(&str, &str)]) -> bool {
    if env::var_os(ONLY).is_some() {
        return true;
    }
    let mut command = process::Command::new(env::current_exe().unwrap());
    let output = command.env(ONLY, CURRENT.take()).envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    false
}

fn run_named(name: &str) -> Result<(), Failed> {
    let on_gpu = name.ends_with("::cuda");
    inventory::iter::<Test>()
        .find(|test| test.name(on_gpu) == name)
        .ok_or("there is no such test")?
        .run(on_gpu)
}

pub fn run() -> ! {
    if let Ok(name) = env::var(ONLY) {
        run_named(&name).unwrap();
        process::exit(0);
    }
    if let Some(queue) = env::var_os("CUARRAY_TEST_QUEUE") {
        serve(queue.as_ref());
    }
    // A GPU that is there but cannot be used fails its tests.
    let no_gpu = Device::auto().is_ok_and(|device| !device.is_cuda());
    let mut tests: Vec<&Test> = inventory::iter::<Test>().collect();
    tests.sort_by_key(|test| (test.is_alone(), test.path));
    let mut trials = Vec::new();
    for test in tests {
        for on_gpu in [true, false].into_iter().filter(|&on_gpu| {
            if on_gpu { !test.cpu_only } else { !(test.gpu_only || test.large || test.greedy) }
        }) {
            let trial = Trial::test(test.name(on_gpu), move || test.run(on_gpu));
            trials.push(trial.with_kind(test.kind()).with_ignored_flag(on_gpu && no_gpu));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// Runs GPU tests for `scripts/gpu-suite.sh`. The folder has a file `<rank> <name>` for each, and of the processes that
/// share it, the one that deletes a file runs its test.
fn serve(queue: &Path) -> ! {
    let mut files: Vec<_> = fs::read_dir(queue).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    files.sort();
    for file in files.iter().filter(|file| fs::remove_file(queue.join(file)).is_ok()) {
        let name = file.to_str().and_then(|file| file.split(' ').next_back()).unwrap();
        println!("@ start {name}");
        let start = Instant::now();
        let outcome = panic::catch_unwind(|| run_named(name)).unwrap_or_else(|_| Err("panicked".into()));
        // The other processes need the memory. This also finds a kernel that failed after the test's last wait.
        let health = Device::auto().and_then(|device| device.release_cached_memory());
        let outcome = outcome.and(health.clone().map_err(Failed::from));
        let word = outcome.map_err(|why| println!("{}", why.message().unwrap_or_default()));
        println!("@ {} {name} {:.2}", word.map_or("FAILED", |()| "ok"), start.elapsed().as_secs_f64());
        if health.is_err() {
            process::exit(1);
        }
    }
    process::exit(0)
}
