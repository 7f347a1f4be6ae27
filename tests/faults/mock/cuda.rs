//! A stand-in for libcuda and libnvrtc, which `machine.rs` builds as a shared library. It keeps the books and checks
//! the limits that the real ones do, but runs no kernel: all device memory reads as zero.
//!
//! Variables named `MOCK_...` set what it reports.

#![allow(non_snake_case)]

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;
const INVALID_IMAGE: i32 = 200;
const ILLEGAL_ADDRESS: i32 = 700;

/// The size of each block, by its address.
static DEVICE: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
static PINNED: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());
static LAUNCHES: AtomicUsize = AtomicUsize::new(0);

fn setting(name: &str, default: usize) -> usize {
    std::env::var(format!("MOCK_{name}")).map_or(default, |value| value.parse().unwrap())
}

fn capacity() -> usize {
    setting("MEMORY", 80 << 30)
}

/// What every call returns once a kernel has failed.
fn health() -> i32 {
    if LAUNCHES.load(SeqCst) >= setting("FATAL_LAUNCH", usize::MAX) { ILLEGAL_ADDRESS } else { 0 }
}

fn is_allocated(address: usize, bytes: usize) -> bool {
    let blocks = DEVICE.lock().unwrap();
    blocks.range(..=address).next_back().is_some_and(|(start, size)| address + bytes <= start + size)
}

/// A cubin is a word that is the size of the kernel's arguments, and then this many bytes that count up.
const IMAGE_BYTES: usize = 4000;

fn image() -> impl Iterator<Item = u8> {
    (0..IMAGE_BYTES).map(|position| (position % 251) as u8)
}

macro_rules! export {
    ($(fn $name:ident($($argument:tt)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument)*) -> i32 {
            // SAFETY: callers pass the pointers that `cuda.h` and `nvrtc.h` ask for.
            unsafe { $body }
        }
    )*};
    (handles: $($name:ident)*) => { export! { $(fn $name(handle: &mut usize) { *handle = 8; 0 })* } };
    (nothing: $($name:ident)*) => { export! { $(fn $name() { health() })* } };
}

export!(handles: cuDevicePrimaryCtxRetain cuCtxGetCurrent cuStreamCreate cuMemPoolCreate cuEventCreate);
export!(nothing: cuCtxSetCurrent cuCtxSynchronize cuStreamSynchronize cuStreamWaitEvent cuMemPoolSetAttribute);
export!(nothing: cuMemPoolTrimTo cuEventRecord cuEventSynchronize cuEventDestroy_v2 cuFuncSetAttribute);
export!(nothing: cuDevicePrimaryCtxRelease_v2 cuStreamDestroy_v2 nvrtcDestroyProgram nvrtcGetProgramLog);

export! {
    fn cuInit() { if cfg!(stub) { 34 } else { setting("INIT_STATUS", 0) as i32 } }
    fn cuDriverGetVersion(version: &mut i32) { *version = setting("DRIVER", 13) as i32 * 1000; 0 }
    fn cuDeviceGetCount(count: &mut i32) { *count = 1; 0 }
    fn cuDeviceGet(device: &mut i32) { *device = 0; 0 }
    fn cuDeviceGetName(name: *mut c_char) { name.copy_from(c"Mock".as_ptr(), 5); 0 }
    fn cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = capacity(); 0 }
    fn cuGetErrorString(_: i32, text: &mut *const c_char) { *text = c"the mock's error".as_ptr(); 0 }

    fn cuDeviceGetAttribute(value: &mut i32, attribute: i32) {
        *value = match attribute {
            16 => 132,
            38 => 50 << 20,
            75 => setting("ARCHITECTURE", 90) as i32 / 10,
            76 => setting("ARCHITECTURE", 90) as i32 % 10,
            _ => 1,
        };
        0
    }

    fn cuMemAllocAsync(address: &mut usize, bytes: usize) {
        let mut blocks = DEVICE.lock().unwrap();
        if bytes > capacity() - blocks.values().sum::<usize>() {
            return OUT_OF_MEMORY;
        }
        *address = blocks.last_key_value().map_or(1 << 48, |(start, size)| (start + size).next_multiple_of(512));
        blocks.insert(*address, bytes);
        health()
    }

    fn cuMemAllocFromPoolAsync(address: &mut usize, bytes: usize) { cuMemAllocAsync(address, bytes) }
    fn cuMemAlloc_v2(address: &mut usize, bytes: usize) { cuMemAllocAsync(address, bytes) }
    fn cuMemFree_v2(address: usize) { cuMemFreeAsync(address) }

    fn cuMemFreeAsync(address: usize) {
        DEVICE.lock().unwrap().remove(&address).expect("a block is freed once");
        health()
    }

    fn cuMemHostAlloc(address: &mut usize, bytes: usize) {
        let layout = Layout::from_size_align(bytes, 256).unwrap();
        *address = alloc_zeroed(layout) as usize;
        PINNED.lock().unwrap().insert(*address, layout);
        health()
    }

    fn cuMemFreeHost(address: usize) {
        dealloc(address as *mut u8, PINNED.lock().unwrap().remove(&address).expect("a block is freed once"));
        health()
    }

    fn cuMemsetD8Async(to: usize, _: u8, bytes: usize) { if is_allocated(to, bytes) { health() } else { INVALID_VALUE } }
    fn cuMemcpyHtoDAsync_v2(to: usize, _: usize, bytes: usize) { cuMemsetD8Async(to, 0, bytes) }

    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: usize, bytes: usize) {
        to.write_bytes(0, bytes);
        cuMemsetD8Async(from, 0, bytes)
    }

    fn cuModuleLoadData(module: &mut usize, cubin: *const u8) {
        *module = cubin.cast::<usize>().read_unaligned();
        if image().enumerate().all(|(position, byte)| *cubin.add(8 + position) == byte) { health() } else { INVALID_IMAGE }
    }

    fn cuModuleGetFunction(function: &mut usize, module: usize) { *function = module; 0 }

    fn cuLaunchKernelEx(&[x, y, _, _, _, _, shared]: &[u32; 7], argument_bytes: usize) {
        let status = health();
        if (LAUNCHES.fetch_add(1, SeqCst) + 1).is_multiple_of(setting("LAUNCHES_PER_REFUSAL", usize::MAX)) {
            return OUT_OF_MEMORY;
        }
        let fits = (1..1 << 31).contains(&x) && (1..1 << 16).contains(&y) && shared <= 227 << 10 && argument_bytes <= 4096;
        if fits { status } else { INVALID_VALUE }
    }

    fn nvrtcVersion(major: &mut i32, minor: &mut i32) { (*major, *minor) = (setting("NVRTC", 13) as i32, 0); 0 }
    fn nvrtcGetNumSupportedArchs(count: &mut i32) { *count = 3; 0 }
    fn nvrtcGetSupportedArchs(architectures: &mut [i32; 3]) { *architectures = [75, 80, 90]; 0 }

    fn nvrtcCreateProgram(program: &mut usize, source: *const c_char) {
        let (_, rest) = CStr::from_ptr(source).to_str().unwrap().split_once("sizeof(Params) == ").unwrap();
        *program = rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse().unwrap();
        0
    }

    fn nvrtcCompileProgram() {
        std::thread::sleep(std::time::Duration::from_millis(setting("COMPILE_MILLISECONDS", 0) as u64));
        setting("COMPILE_STATUS", 0) as i32
    }

    fn nvrtcGetProgramLogSize(_: usize, bytes: &mut usize) { *bytes = 1; 0 }
    fn nvrtcGetCUBINSize(_: usize, bytes: &mut usize) { *bytes = 8 + IMAGE_BYTES; 0 }

    fn nvrtcGetCUBIN(program: usize, cubin: *mut u8) {
        program.to_ne_bytes().into_iter().chain(image()).enumerate().for_each(|(position, byte)| *cubin.add(position) = byte);
        0
    }
}
