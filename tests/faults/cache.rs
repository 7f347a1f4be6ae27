//! The kernel cache on disk. The mock driver refuses a cubin that is not whole.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;

use cuarray::prelude::*;

use crate::machine::{MOCK, Machine, printed};

register!(Program: twenty_kernels);
register!(Test: damaged_entries_are_compiled_again, a_process_killed_in_a_write_leaves_no_entry);
register!(Test: processes_share_it, a_folder_that_cannot_be_written_costs_only_time, it_is_private);
register!(Test: another_compiler_or_gpu_has_entries_of_its_own);

const COLD: &str = "20 compiled, 0 loaded";
const WARM: &str = "0 compiled, 20 loaded";

fn twenty_kernels() -> Result<()> {
    let device = Device::cuda(0)?;
    let mut x = Expr::from(device.array(&[1.0_f32], [1])?);
    for _ in 0..20 {
        x = x + 1.0;
        x.eval()?;
    }
    let stats = device.kernel_stats();
    println!("{} compiled, {} loaded", stats.compiled, stats.loaded);
    Ok(())
}

fn entries(machine: &Machine) -> Vec<PathBuf> {
    fs::read_dir(machine.cache()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn filled() -> (Machine, Vec<PathBuf>) {
    let machine = Machine::new();
    assert_eq!(machine.run("twenty_kernels"), COLD);
    let entries = entries(&machine);
    (machine, entries)
}

fn damaged_entries_are_compiled_again() {
    let (machine, entries) = filled();
    let damages: [fn(&mut Vec<u8>); 4] =
        [Vec::clear, |bytes| bytes.truncate(2000), |bytes| bytes[2000] ^= 4, |bytes| bytes.push(0)];
    for (entry, damage) in entries.iter().zip(damages) {
        let mut bytes = fs::read(entry).unwrap();
        damage(&mut bytes);
        fs::write(entry, bytes).unwrap();
    }
    assert_eq!(machine.run("twenty_kernels"), "4 compiled, 16 loaded");
    assert_eq!(machine.run("twenty_kernels"), WARM);
    fs::remove_dir_all(machine.cache()).unwrap();
    assert_eq!(machine.run("twenty_kernels"), COLD);
}

fn a_process_killed_in_a_write_leaves_no_entry() {
    let machine = Machine::new();
    let mut command = machine.command("twenty_kernels");
    // The system kills a process as it writes past this size.
    // SAFETY: `setrlimit` is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 2000, rlim_max: 2000 });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
            Ok(())
        })
    };
    assert_eq!(command.status().unwrap().signal(), Some(libc::SIGXFSZ));
    let sizes: Vec<_> = entries(&machine).iter().map(|entry| entry.metadata().unwrap().len()).collect();
    assert_eq!(sizes, [2000]);
    assert_eq!(machine.run("twenty_kernels"), COLD);
    assert_eq!(machine.run("twenty_kernels"), WARM);
}

fn processes_share_it() {
    let machine = Machine::new().with("MOCK_COMPILE_MILLISECONDS", 5);
    let children: Vec<_> = (0..8).map(|_| machine.command("twenty_kernels").spawn().unwrap()).collect();
    for child in children {
        printed(child.wait_with_output().unwrap());
    }
    assert_eq!(entries(&machine).len(), 20);
    assert_eq!(machine.run("twenty_kernels"), WARM);
}

fn a_folder_that_cannot_be_written_costs_only_time() {
    let (machine, entries) = filled();
    fs::remove_file(&entries[0]).unwrap();
    fs::set_permissions(machine.cache(), Permissions::from_mode(0o500)).unwrap();
    assert_eq!(machine.run("twenty_kernels"), "1 compiled, 19 loaded");
    fs::set_permissions(machine.cache(), Permissions::from_mode(0o700)).unwrap();
    // Not even root can make a folder in a file.
    let machine = machine.with("CUARRAY_CACHE_DIR", entries[1].join("cache").display());
    assert_eq!([(); 2].map(|()| machine.run("twenty_kernels")), [COLD; 2]);
}

fn it_is_private() {
    let (machine, entries) = filled();
    for path in entries.iter().chain([&machine.cache()]) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    }
    fs::set_permissions(&entries[0], Permissions::from_mode(0o666)).unwrap();
    // Only root can give a file away.
    let foreign = 1 + usize::from(chown(&entries[1], Some(54_321), None).is_ok());
    assert_eq!(machine.run("twenty_kernels"), format!("{foreign} compiled, {} loaded", 20 - foreign));
    assert_eq!(machine.run("twenty_kernels"), WARM);
}

fn another_compiler_or_gpu_has_entries_of_its_own() {
    let mut machine = filled().0.library("libnvrtc.so.12", Some(&MOCK));
    for (variable, value) in [("MOCK_NVRTC", 12), ("MOCK_ARCHITECTURE", 80), ("CUARRAY_LINE_INFO", 1)] {
        machine = machine.with(variable, value);
        assert_eq!(machine.run("twenty_kernels"), COLD, "{variable}");
    }
}
