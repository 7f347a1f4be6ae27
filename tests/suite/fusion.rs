//! What fuses and what is stored, so that losing a fusion fails a test.

use cuarray::prelude::*;
use cuarray::{Evaluate, PadMode, explain};

use crate::support::{assert_same, random, upload, with_peak};

#[track_caller]
fn assert_plan(expressions: impl Evaluate, kernels: usize, temporary_bytes: usize) {
    let plan = explain(expressions).unwrap();
    assert_eq!((plan.kernels(), plan.temporary_bytes()), (kernels, temporary_bytes), "\n{plan}");
}

/// How many times the plan computes `op`.
fn occurrences(expressions: impl Evaluate, op: &str) -> Result<usize> {
    Ok(explain(expressions)?.to_string().matches(op).count())
}

tests! {
    fn elementwise_work_views_and_takes_are_one_kernel(device) {
        let x = device.zeros::<f32>([100, 100])?;
        assert_plan([((&x * 2.0).exp().t() + x.flip(0)).slice(s![1..;2]).astype::<f16>()], 1, 0);
        assert_plan([(&x + 1.0).reshape([50, 200]).sqrt()], 1, 0);
        assert_plan([x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) - &x * 4.0], 1, 0);
        assert_plan([x.diff(0).diff(1).sum(..)], 1, 0);
        assert_plan([x.pad(1)], 1, 0);
        assert_plan([x.pad_with(2, PadMode::Edge)], 1, 0);
        assert_plan([stack([x.exp(), x.sqrt()], -1)], 1, 0);
        assert_plan((x.exp(), x.isnan(), &x + x.t()), 1, 0);
    }

    fn a_reshape_that_strides_cannot_express_is_a_barrier(device) {
        let x = device.zeros::<f32>([10, 20])?;
        assert_plan([(x.t() + 1.0).reshape([-1]) * 2.0], 2, 800);
    }

    fn reductions_take_in_what_comes_before_and_after(device) {
        let (x, row) = (device.zeros::<f32>([1000, 30])?, device.zeros::<f32>([30])?);
        assert_plan([((&x - &row).square().sum(0).sqrt() + &row).greater(1.0)], 1, 0);
        assert_plan([x.sum(1).max(0)], 2, 4000);
        assert_plan([x.sum(1).expand_dims(0)], 1, 0);
    }

    fn reductions_of_one_input_along_the_same_axes_share_a_pass(device) {
        let x = device.zeros::<f32>([1000, 30])?;
        assert_plan((x.mean(0), x.std(0, 0)), 1, 0);
        assert_plan((x.nanmean(..), x.nanstd(.., 0), x.min(..), x.argmax(..)), 1, 0);
        assert_plan([x.max(1) - x.min(1)], 1, 0);
        assert_plan((x.mean(0), x.mean(1)), 2, 0);
        assert_plan([(&x - x.mean(0)) / x.std(0, 0)], 2, 240);
        assert_plan([(&x - x.nanmean(0)) / x.nanstd(0, 0)], 2, 240);
        let shifted = (&x - x.max(keep(1))).exp();
        assert_plan([&shifted / shifted.sum(keep(1))], 3, 8000);
    }

    fn no_reduction_runs_twice(device) {
        let x = device.zeros::<f32>([30, 30])?;
        let total = x.sum(0);
        assert_eq!(occurrences((&total, &x - &total, (&total + 1.0).max(0), &total * x.max(1)), "sum")?, 1);
    }

    fn costly_work_is_stored_before_it_is_repeated(device) {
        let (x, row) = (device.zeros::<f32>([1000, 30])?, device.zeros::<f32>([30])?);
        assert_plan([&x * row.exp()], 2, 120);
        assert_plan([row.exp().broadcast_to([1000, 30]) * &x], 2, 120);
        assert_plan([row.exp().take(device.zeros::<i32>([5000])?, 0)], 2, 120);
        assert_plan([&x * (&row + 1.0)], 1, 0);
        assert_plan([x.exp().take([3, 4], 0)], 1, 0);
    }

    fn explain_lists_each_kernel(device) {
        let x = device.zeros::<f32>([4, 3])?;
        assert_eq!(
            (&x - x.max(0)).explain()?.to_string(),
            "1. reduce [4, 3] along [0]: load f32, max; then store -> t1 (12 bytes)\n\
             2. map [4, 3]: load f32, load f32, subtract, store -> result\n\
             kernels: 2, temporary bytes: 12"
        );
    }

    #[alone]
    fn gathered_distances_store_nothing(device) {
        let (points, neighbours) = (device.ones::<f32>([512, 96])?, device.zeros::<i32>([512, 32])?);
        let distances = (points.take(&neighbours, 0) - points.expand_dims(1)).square().sum(-1).sqrt();
        assert_plan([&distances], 1, 0);
        let (result, bytes) = with_peak(device, || distances.eval())?;
        assert_eq!(result.max(..).item()?, 0.0);
        assert!(bytes <= 2 * 512 * 32 * 4, "{bytes} bytes");
    }

    #[gpu_only]
    #[alone]
    fn new_sizes_and_scalars_compile_nothing(device) {
        let run = |rows: usize, scale: f32, shift: f32| {
            let x = device.full([rows, 256], shift)?;
            let z = ((&x - x.mean(0)) * scale + shift).eval()?;
            assert_eq!(z.roll(rows / 3, 0).max(..).item()?, shift);
            Ok::<_, cuarray::Error>(device.kernel_stats())
        };
        let (first, second) = (run(4096, 2.0, 3.0)?, run(4400, 1.0, 1.0)?);
        assert_eq!((second.compiled, second.loaded), (first.compiled, first.loaded));

        let x = device.ones::<f32>([1000])?;
        let before = device.kernel_stats().launches;
        drop(((&x * 2.0).exp() + x.flip(0)).eval()?);
        assert_eq!(device.kernel_stats().launches - before, 1);
    }

    #[alone]
    #[unsanitized]
    fn a_chain_of_100_000_ops_runs_in_two_buffers(device) {
        let x = device.arange(0, 64, 1)?;
        let chain = (0..100_000).fold(Expr::from(x), |x, _| x + 1);
        let (result, bytes) = with_peak(device, || chain.eval())?;
        assert_eq!(result.to_vec()?, (100_000..100_064).collect::<Vec<_>>());
        assert_eq!(bytes, 2 * 256);
        assert!(chain.explain()?.kernels() < 1000);
    }

    #[unsanitized]
    fn a_thousand_inputs(device) {
        let host = random::<i32>(1, &[1000, 5], -99.0, 99.0);
        let rows = host.outer_iter().map(|row| upload(device, &row).map(Expr::from)).collect::<Result<Vec<_>>>()?;
        let total = rows.iter().cloned().reduce(|a, b| a + b).unwrap();
        assert_same(&total, &host.sum_axis(ndarray::Axis(0)));
        assert!(total.explain()?.kernels() < 50);
        let doubled = eval(rows.iter().map(|row| row * 2).collect::<Vec<_>>())?;
        assert_same(&stack(doubled, 0), &(host * 2));
    }

    fn shared_subexpressions_are_computed_once(device) {
        let doubled = (0..100).fold(Expr::from(device.ones::<f64>([3])?), |x, _| &x + &x);
        assert_plan([&doubled], 1, 0);
        assert_eq!(doubled.to_vec()?, [2.0_f64.powi(100); 3]);

        let mirrored = (0..100).fold(Expr::from(device.ones::<f64>([3])?), |x, _| &x + x.flip(0));
        assert!(mirrored.explain()?.kernels() <= 34);
        assert_eq!(mirrored.to_vec()?, [2.0_f64.powi(100); 3]);
    }

    fn a_long_stencil_stores_each_few_steps(device) {
        let start = Expr::from(device.ones::<f64>([130])?);
        let sums = (0..30).fold(start, |x, _| {
            let taps = (0..5).map(|i| x.slice(s![i..]).slice(s![..x.size().unwrap() - 4]));
            taps.reduce(|a, b| a + b).unwrap()
        });
        assert!(sums.explain()?.kernels() <= 30);
        approx::assert_relative_eq!(sums.to_vec()?[..], [5.0_f64.powi(30); 10][..], max_relative = 1e-14);
    }

    fn the_deepest_kernel_is_planned_on_a_small_stack(device) {
        let steps: [fn(Expr<i32>) -> Expr<i32>; 2] = [|x| -x, |x| x.flip(0)];
        for step in steps {
            let chain = (0..2000).fold(-device.ones::<i32>([3])?, |x, _| step(x));
            let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || chain.explain());
            assert_eq!(thread.unwrap().join().unwrap()?.kernels(), 6);
        }
    }

    #[unsanitized]
    fn long_chains_of_barriers(device) {
        let x = device.arange(0, 6, 1)?.reshape([2, 3]);
        let shuffled = (0..4000).fold(x.clone(), |x, _| (x + 1).t().reshape([2, 3]));
        assert_eq!(shuffled.to_vec()?, [4000, 4001, 4002, 4003, 4004, 4005]);
        let rotated = (0..3000).fold(x, |x, _| concat([x.slice(s![1..]), x.slice(s![..1]).max(keep(0))], 0));
        assert_eq!(rotated.to_vec()?, [0, 1, 2, 3, 4, 5]);
    }
}
