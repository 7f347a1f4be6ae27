//! Each way in which a machine can lack a usable GPU.

use cuarray::{Device, Result};

use crate::machine::{MOCK, Machine, STUB, assert_has};

register!(Program: open, recycle);
register!(Test: a_working_gpu_is_chosen, with_no_gpu_the_cpu_is_chosen, a_gpu_that_cannot_be_used_is_an_error);
register!(Test: a_bad_variable_is_an_error, both_devices_read_no_pool_alike);

/// Prints the device that `auto` picks and that has run a kernel, or the error.
fn open() -> Result<()> {
    assert_has(&Device::cpu().describe(), &["driver: "]);
    match Device::auto().and_then(|device| device.ones::<f32>([3])?.sum(0).item().map(|_| device)) {
        Ok(device) => println!("{device}"),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
    Ok(())
}

fn a_working_gpu_is_chosen() {
    assert_eq!(Machine::new().run("open"), "cuda:0");
    assert_eq!(Machine::new().with("MOCK_ARCHITECTURE", 75).run("open"), "cuda:0");
    assert_eq!(Machine::new().library("libcuda.so", None).run("open"), "cuda:0");
    let older_nvrtc = Machine::new().library("libnvrtc.so.13", None).library("libnvrtc.so.12", Some(&MOCK));
    assert_eq!(older_nvrtc.with("MOCK_NVRTC", 12).run("open"), "cuda:0");
}

fn with_no_gpu_the_cpu_is_chosen() {
    let driver = |library| Machine::new().library("libcuda.so", library).library("libcuda.so.1", library);
    for (machine, parts) in [
        (driver(None), ["no NVIDIA driver was found", "install the driver"]),
        (driver(Some(&STUB)), ["stub", "take its folder off"]),
        (Machine::new().with("MOCK_INIT_STATUS", 100), ["sees no GPU", "CUDA_VISIBLE_DEVICES"]),
    ] {
        assert_eq!(machine.run("open"), "cpu");
        assert_has(
            &machine.with("CUARRAY_DEVICE", "cuda").run("open"),
            &[&["Installation: "], &parts[..]].concat(),
        );
    }
}

fn a_gpu_that_cannot_be_used_is_an_error() {
    let new = Machine::new;
    for (machine, parts) in [
        (
            new().library("libnvrtc.so.13", None),
            ["no NVRTC that fits", "pip install 'nvidia-cuda-nvrtc==13.*'"],
        ),
        (new().with("MOCK_DRIVER", 12), ["NVRTC 13.0 is newer than the driver", "nvidia-cuda-nvrtc-cu12"]),
        (new().with("MOCK_ARCHITECTURE", 120), ["cannot compile for sm_120", "CUARRAY_NVRTC_DIR"]),
        (new().with("MOCK_COMPILE_STATUS", 7), ["libnvrtc.so.13 is incomplete", "libnvrtc-builtins"]),
        (new().with("MOCK_ARCHITECTURE", 70), ["Mock is sm_70", "CUARRAY_DEVICE=cpu"]),
        (new().with("MOCK_DRIVER", 11), ["for CUDA 11", "update it"]),
        (new().with("MOCK_INIT_STATUS", 803), ["SYSTEM_DRIVER_MISMATCH", "nvidia-smi"]),
        (new().library("libcuda.so", Some(&STUB)), ["hides the NVIDIA driver", "take its folder off"]),
    ] {
        assert_has(&machine.run("open"), &[&["Installation: "], &parts[..]].concat());
        assert_eq!(machine.with("CUARRAY_DEVICE", "cpu").run("open"), "cpu");
    }
}

fn a_bad_variable_is_an_error() {
    let open = |variable, value| Machine::new().with(variable, value).run("open");
    for choice in ["gpu", "CUDA", "cuda:", "cuda:-1", "cuda:99999999999999999999"] {
        assert_has(&open("CUARRAY_DEVICE", choice), &["Device: ", choice, "must be cpu, cuda or cuda:N"]);
    }
    assert_has(&open("CUARRAY_DEVICE", "cuda:1"), &["Device: ", "no GPU cuda:1", "sees 1"]);
}

/// Prints the bytes that are cached once an array is dropped, or the error.
fn recycle() -> Result<()> {
    match Device::auto().and_then(|device| device.zeros::<u8>([1024]).map(|_| device)) {
        Ok(device) => println!("{}", device.memory_stats().cached),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
    Ok(())
}

fn both_devices_read_no_pool_alike() {
    for device in ["cpu", "cuda"] {
        let recycle = |value| {
            Machine::new().with("CUARRAY_DEVICE", device).with("CUARRAY_NO_POOL", value).run("recycle")
        };
        assert_eq!(["", "0", "1"].map(recycle), ["1024", "1024", "0"], "{device}");
        assert_has(&recycle("yes"), &["Value: ", "CUARRAY_NO_POOL is \"yes\"", "0 or 1"]);
    }
}
