//! The GPU's lines of `Device::describe`.

use super::Gpu;
use super::driver::Driver;

impl Gpu {
    pub fn describe_driver() -> String {
        match Driver::probe() {
            Ok(Driver::Present { major, minor, gpus }) => {
                format!("driver: for CUDA {major}.{minor}; GPUs: {gpus}")
            }
            Ok(Driver::Absent(reason)) => format!("driver: {reason}"),
            Err(error) => format!("driver: {error}"),
        }
    }

    pub fn describe(&self) -> [String; 3] {
        let kernels = self.kernels();
        let ([major, minor], path) = (kernels.nvrtc.version, kernels.nvrtc.path.display());
        let folder = kernels.disk.as_ref().map_or("none".into(), |disk| disk.folder.display().to_string());
        [
            format!("NVRTC: {major}.{minor} ({path}), compiling for sm_{}", kernels.architecture),
            format!("kernel cache: {folder}"),
            format!("kernels: {:?}", self.kernel_stats()),
        ]
    }
}
