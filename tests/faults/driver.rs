//! What cuarray asks of a driver, and what it does when that fails.

use std::sync::Barrier;

use cuarray::prelude::*;
use cuarray::{ErrorKind, MAX_RANK};

use crate::machine::{Machine, assert_has};

register!(Program: race, exhaust, outlive_a_fatal_error, many_axes);
register!(Test: threads_compile_each_kernel_once, a_full_gpu_is_an_error, every_call_after_a_fatal_error_says_so);
register!(Test: arguments_fit_at_any_rank);

const MIB: usize = 1 << 20;

fn threads_compile_each_kernel_once() {
    let machine = Machine::new().with("MOCK_COMPILE_MILLISECONDS", 20);
    assert_eq!(machine.run("race"), "3 compiled, 0 loaded");
}

fn race() -> Result<()> {
    let (device, start) = (Device::cuda(0)?, Barrier::new(16));
    let x = device.array(&[1.0_f32; 64], [64])?;
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                start.wait();
                [x.exp(), x.sum(0), x.cumsum(0)].map(|expression| expression.eval().unwrap())
            });
        }
    });
    let stats = device.kernel_stats();
    println!("{} compiled, {} loaded", stats.compiled, stats.loaded);
    Ok(())
}

fn a_full_gpu_is_an_error() {
    let numbers = format!("asked for {} bytes, with {} in use and 0 cached", 16 * MIB, 56 * MIB);
    assert_has(
        &Machine::new().with("MOCK_MEMORY", 64 * MIB).run("exhaust"),
        &["zeros: out of memory", &numbers],
    );
}

fn exhaust() -> Result<()> {
    let device = Device::cuda(0)?;
    drop(device.zeros::<u8>([40 * MIB])?);
    let kept = device.zeros::<u8>([56 * MIB])?;
    println!("{}", device.zeros::<u8>([16 * MIB]).unwrap_err());
    drop(kept);
    device.zeros::<u8>([16 * MIB]).map(drop)
}

fn every_call_after_a_fatal_error_says_so() {
    Machine::new().with("MOCK_FATAL_LAUNCH", 1).run("outlive_a_fatal_error");
}

fn outlive_a_fatal_error() -> Result<()> {
    let device = Device::cuda(0)?;
    let mut x = device.array(&[1.0_f32; 64], [64])?;
    x.exp().eval()?;
    for outcome in [
        device.synchronize(),
        x.to_vec().map(drop),
        x.exp().eval().map(drop),
        x.sum(0).item().map(drop),
        x.update(|x| x + 1.0),
        device.zeros::<u8>([MIB]).map(drop),
        device.array(&[1], [1]).map(drop),
        device.release_cached_memory(),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cuda);
        assert_has(&error.to_string(), &["fatal error", "ILLEGAL_ADDRESS", "until the process restarts"]);
    }
    assert_eq!(Device::cpu().ones::<f32>([3])?.sum(0).item()?, 3.0);
    Ok(())
}

fn arguments_fit_at_any_rank() {
    Machine::new().run("many_axes");
}

/// Operands whose axes cannot merge, and whose strides take 64 bits.
fn many_axes() -> Result<()> {
    let device = Device::cuda(0)?;
    for rank in [8, 9, MAX_RANK] {
        let extent = (1 << (32 / rank)) + usize::from(rank == 9) * 4;
        let x = device.zeros::<u8>(vec![extent; rank])?;
        let turned = |turn: usize| {
            let mut order: Vec<_> = (0..rank).rev().collect();
            order.rotate_left(turn % rank);
            x.permute_dims(order).flip(turn / rank)
        };
        for count in 12..=32 {
            let sum = (1..count).fold(Expr::clone(&x), |sum, turn| sum + turned(turn));
            let chosen = (1..count / 2).fold(Expr::clone(&x), |chosen, turn| {
                where_(turned(2 * turn).astype::<bool>(), chosen, turned(2 * turn + 1))
            });
            eval((&sum, chosen))?;
            (sum.max(0) + x.slice(s![0]).t()).eval()?;
            x.clone().set(s![..], &sum)?;
        }
    }
    Ok(())
}
