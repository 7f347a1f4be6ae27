//! Finds NVRTC and compiles with it.
//!
//! cudarc's own loader panics on a missing library and ignores the driver's version, so this has its own.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::Library;

use super::search::{MIN_MAJOR, chosen_folder, requirement, system_folders};
use super::source::HEADERS;
use crate::error::{Result, ensure, error};

/// No fast math and no contraction: fusing must not change a result.
const OPTIONS: [&CStr; 3] = [c"--std=c++17", c"--device-as-default-execution-space", c"--fmad=false"];

/// `NVRTC_ERROR_BUILTIN_OPERATION_FAILURE`.
const NO_BUILTINS: Status = 7;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Status = c_int;
type SizeOf = unsafe extern "C" fn(Program, *mut usize) -> Status;
type TextOf = unsafe extern "C" fn(Program, *mut u8) -> Status;

pub(super) struct Nvrtc {
    pub version: [c_int; 2],
    /// As it was given to the loader.
    pub path: PathBuf,
    pub options: Vec<&'static CStr>,
    architectures: Vec<c_int>,
    create:
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    cubin: (SizeOf, TextOf),
    log: (SizeOf, TextOf),
    /// Keeps the functions above loaded.
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// The folders to look in.
    pub fn folders() -> Vec<PathBuf> {
        chosen_folder("CUARRAY_NVRTC_DIR").map_or_else(system_folders, |folder| vec![folder])
    }

    /// The newest NVRTC whose code a driver of this major version loads, and which knows the architecture.
    pub fn find(folders: &[PathBuf], driver_major: u32, architecture: u32) -> Result<Self> {
        let mut notes = String::new();
        // One version past the driver's is tried only so that the error can name it.
        for major in (MIN_MAJOR..=driver_major).rev().chain([driver_major + 1]) {
            for nvrtc in folders.iter().filter_map(|folder| Self::load(folder, major).ok()) {
                let [major, minor] = nvrtc.version;
                if major as u32 > driver_major {
                    notes += &format!(" NVRTC {major}.{minor} is newer than the driver.");
                } else if !nvrtc.architectures.contains(&(architecture as c_int)) {
                    notes += &format!(" NVRTC {major}.{minor} cannot compile for sm_{architecture}.");
                } else {
                    return Ok(nvrtc);
                }
            }
        }
        let package = requirement("nvidia-cuda-nvrtc", driver_major);
        let place = |folder: &PathBuf| {
            if folder.as_os_str().is_empty() {
                "the loader's path".into()
            } else {
                folder.display().to_string()
            }
        };
        Err(error!(
            Installation,
            "no NVRTC that fits this CUDA {driver_major} driver was found in {}.{notes} Install one, for example with \
             `pip install {package}`, and set CUARRAY_NVRTC_DIR to the folder that holds {}",
            folders.iter().map(place).collect::<Vec<_>>().join(", "),
            library_name(driver_major),
        ))
    }

    fn load(folder: &Path, major: u32) -> Result<Self, libloading::Error> {
        // SAFETY: NVRTC is sound to load, each signature is that of `nvrtc.h`, and each query gets the room it needs.
        unsafe {
            let path = folder.join(library_name(major));
            let library = Library::new(&path)?;
            let [mut major, mut minor, mut count] = [0; 3];
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status>("nvrtcVersion")?(
                &mut major, &mut minor,
            );
            library.get::<unsafe extern "C" fn(*mut c_int) -> Status>("nvrtcGetNumSupportedArchs")?(
                &mut count,
            );
            let mut architectures = vec![0; count as usize];
            library.get::<unsafe extern "C" fn(*mut c_int) -> Status>("nvrtcGetSupportedArchs")?(
                architectures.as_mut_ptr(),
            );
            // NVRTC opens this by name, which fails off the loader's path unless it is loaded already.
            let builtins = if cfg!(windows) {
                format!("nvrtc-builtins64_{major}{minor}.dll")
            } else {
                format!("libnvrtc-builtins.so.{major}.{minor}")
            };
            Ok(Self {
                version: [major, minor],
                path,
                options: OPTIONS.into(),
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                _libraries: (library, Library::new(folder.join(builtins)).ok()),
            })
        }
    }

    /// Compiles source that may include the files of `kernels/`, to a cubin.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).map_err(|_| error!(Cuda, "kernel source holds a NUL"));
        // Hopper's quickest tensor-core instructions are in a target of its own.
        let suffix = if architecture == 90 { "a" } else { "" };
        let (text, target) =
            (c_string(source)?, c_string(&format!("--gpu-architecture=sm_{architecture}{suffix}"))?);
        let headers = HEADERS
            .iter()
            .map(|(name, text)| Ok((c_string(name)?, c_string(text)?)))
            .collect::<Result<Vec<_>>>()?;
        let (names, texts): (Vec<_>, Vec<_>) =
            headers.iter().map(|(name, text)| (name.as_ptr(), text.as_ptr())).unzip();
        let options: Vec<_> = self.options.iter().copied().chain([&*target]).map(CStr::as_ptr).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the program, the counts are their lists' lengths, each output gets the room
        // that NVRTC asks for, and the program is destroyed once, last.
        unsafe {
            let status = (self.create)(
                &mut program,
                text.as_ptr(),
                c"cuarray.cu".as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            );
            ensure!(status == 0, Cuda, "NVRTC could not create a program (status {status})");
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let (size_of, text_of) = if status == 0 { self.cubin } else { self.log };
            let mut size = 0;
            size_of(program, &mut size);
            let mut output = vec![0; size];
            text_of(program, output.as_mut_ptr());
            (self.destroy)(&mut program);
            let log = || String::from_utf8_lossy(&output).trim_end_matches('\0').to_owned();
            ensure!(
                status != NO_BUILTINS,
                Installation,
                "{} is incomplete; install NVRTC again, with libnvrtc-builtins beside it: {}",
                self.path.display(),
                log()
            );
            // The user's own source is numbered by its own lines, and ours around it would only bury the message.
            let source = if source.contains("\n#line ") { "" } else { source };
            ensure!(
                status == 0,
                Cuda,
                "NVRTC could not compile a kernel (status {status}):\n{}\n{source}",
                log()
            );
            Ok(output)
        }
    }
}

fn library_name(major: u32) -> String {
    if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}
