//! Registers each test body once for each device.

use std::sync::{PoisonError, RwLock};

use cuarray::{Device, Result};
use libtest_mimic::{Arguments, Trial};

pub struct Test {
    pub path: &'static str,
    pub body: fn(&Device) -> Result<()>,
    /// Whether it needs the device to itself, as a test of memory use or launch counts does.
    pub alone: bool,
    /// Whether it has no meaning on the CPU, or is too large for it.
    pub gpu_only: bool,
}

inventory::collect!(Test);

/// Declares tests: `fn name(device) { ... }`, where `?` works. `#[alone]` and `#[gpu_only]` set [`Test`]'s flags.
macro_rules! tests {
    ($($(#[$flag:ident])* fn $name:ident($device:ident) $body:block)*) => {$(
        fn $name($device: &cuarray::Device) -> cuarray::Result<()> {
            $body
            Ok(())
        }

        inventory::submit! {
            #[allow(clippy::needless_update)]
            $crate::harness::Test {
                $($flag: true,)*
                ..$crate::harness::Test { path: concat!(module_path!(), "::", stringify!($name)), body: $name, alone: false, gpu_only: false }
            }
        }
    )*};
}

pub fn run() -> ! {
    static TURNS: [RwLock<()>; 2] = [RwLock::new(()), RwLock::new(())];
    // A GPU that is there but cannot be used fails its tests.
    let gpu = Device::auto();
    let no_gpu = gpu.as_ref().is_ok_and(|device| !device.is_cuda());
    let mut tests: Vec<&Test> = inventory::iter::<Test>().collect();
    tests.sort_by_key(|test| (test.alone, test.path));
    let mut trials = Vec::new();
    for test in tests {
        for (on_gpu, device) in [(true, gpu.clone()), (false, Ok(Device::cpu()))] {
            if test.gpu_only && !on_gpu {
                continue;
            }
            let name = format!(
                "{}::{}",
                test.path.trim_start_matches("suite::"),
                if on_gpu { "cuda" } else { "cpu" }
            );
            let trial = Trial::test(name, move || {
                if on_gpu && no_gpu {
                    return Err("there is no GPU".into());
                }
                let turn = &TURNS[usize::from(on_gpu)];
                let _alone = test.alone.then(|| turn.write().unwrap_or_else(PoisonError::into_inner));
                let _shared = (!test.alone).then(|| turn.read().unwrap_or_else(PoisonError::into_inner));
                Ok((test.body)(&device?)?)
            });
            trials.push(trial.with_ignored_flag(on_gpu && no_gpu));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
