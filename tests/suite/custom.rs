//! The user's own CUDA.

use cuarray::custom::{self, Argument, Kernel, LaunchConfig};
use cuarray::prelude::*;
use cuarray::{Element, ErrorKind, Operand};

use crate::support::assert_error;

const AXPY: &str = r#"
extern "C" __global__ void axpy(f32 a, const f32* x, f32* y, u32 n) {
    extern __shared__ f32 terms[];
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) terms[threadIdx.x] = a * x[i], y[i] += terms[threadIdx.x];
}"#;

fn apply<T: Element, const N: usize>(operands: [&Expr<T>; N], body: &str) -> Expr<T> {
    // SAFETY: every body here is pure, and defined for all values.
    unsafe { custom::elementwise(operands, body) }
}

fn axpy(kernel: &Kernel, shared_mem_bytes: u32, x: &Expr<f32>, y: &mut Array<f32>) -> Result<()> {
    let len = y.size() as u32;
    let arguments = [Argument::scalar(2.0_f32), Argument::read(x), Argument::write(y), Argument::scalar(len)];
    // SAFETY: `x` is as long as `y`, and each thread has a word of shared memory.
    unsafe { kernel.launch(LaunchConfig { shared_mem_bytes, ..LaunchConfig::for_num_elems(len) }, arguments) }
}

tests! {
    #[gpu_only]
    fn a_function_broadcasts_and_fuses(device) {
        let (x, y) = (device.array(&[1_u32, 6, 255], [3])?, device.array(&[0_u32, 1], [2, 1])?);
        let body = "const T bits = __popc(x); // a comment at the end\nreturn y ? bits + z : bits; // and another";
        let sums = apply([&x, &y, &10.into_expr()], body).sum(1);
        assert_eq!((sums.explain()?.kernels(), sums.to_vec()?), (1, vec![11, 41]));
        // Bodies that differ must not share a plan or a kernel.
        for _ in 0..3 {
            assert_eq!(apply([&x], "return x + 1;").to_vec()?, [2, 7, 256]);
            assert_eq!(apply([&x], "return x + 2;").to_vec()?, [3, 8, 257]);
        }
        let half = device.array(&[f16::ONE], [1])?;
        assert_eq!(apply([&half], "return cast<T>(cast<f32>(x) / 2);").item()?, f16::from_f32(0.5));
    }

    #[gpu_only]
    fn compile_errors_have_the_users_lines(device) {
        let x = device.array(&[1.0_f32], [1])?;
        assert_error(apply([&x], "T a = x;\nreturn a + oops;").eval(), ErrorKind::Cuda, &["body(2)", "oops"]);
        assert_error(apply([&x], "return x;\0").eval(), ErrorKind::Cuda, &["NUL"]);
        assert_error(Kernel::compile(device, "\n\nint x = oops;", "k"), ErrorKind::Cuda, &["source(3)", "oops", file!()]);
        assert_error(Kernel::compile(device, AXPY, "saxpy"), ErrorKind::Value, &["saxpy", "extern"]);
    }

    #[gpu_only]
    #[unraced]
    fn a_kernel_runs_in_order_and_changes_no_other_array(device) {
        let (kernel, len) = (Kernel::compile(device, AXPY, "axpy")?, 1 << 22);
        let ones = device.ones::<f32>([len])?;
        let mut y = ones.clone();
        for _ in 0..20 {
            axpy(&kernel, 4096, &(&ones + 1.0), &mut y)?;
            y.update(|y| y + 1.0)?;
        }
        assert!(y.to_vec()? == vec![101.0; len] && ones.to_vec()? == vec![1.0; len]);

        let x = device.array(&[1.0_f32, 2.0, 3.0, 4.0], [4])?;
        let mut y = device.array(&[10.0_f32, 20.0, 30.0], [3])?.flip(0).eval()?;
        axpy(&kernel, 60_000, &x.slice(s![1..]), &mut y)?;
        assert_eq!(y.to_vec()?, [34.0, 26.0, 18.0]);
        axpy(&kernel, 4096, &x, &mut device.array(&[], [0])?)?;
        assert_error(axpy(&kernel, 1 << 30, &x, &mut y), ErrorKind::Cuda, &["shared memory"]);
        assert_error(axpy(&kernel, 4096, &Device::cpu().ones([3])?.into(), &mut y), ErrorKind::Device, &["cpu"]);
    }

    #[cpu_only]
    fn the_cpu_runs_no_cuda(device) {
        let x = device.array(&[1.0_f32], [1])?;
        assert_error(apply([&x], "return x;").eval(), ErrorKind::Device, &["elementwise", "needs a GPU"]);
        assert_error(Kernel::compile(device, AXPY, "axpy"), ErrorKind::Device, &["needs a GPU"]);
    }
}
