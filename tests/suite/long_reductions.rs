//! Reductions long enough to lose accuracy, and to be split over many threads or blocks.

use cuarray::prelude::*;
use ndarray::{Array1, ArrayView1, Axis, Ix1};

use crate::support::{assert_agrees, assert_same, random, upload};

/// Checks the promises for sums, means and variances of f32 along each axis.
fn check_accuracy(device: &Device, shape: &[usize], low: f64, high: f64) -> Result<()> {
    let host = random::<f32>(11, shape, low, high);
    let (x, wide) = (upload(device, &host)?, host.mapv(f64::from));
    let within = |tolerance: f64| {
        move |found: f32, &(exact, scale): &(f64, f64)| (f64::from(found) - exact).abs() <= tolerance * scale
    };
    for (axis, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1000) {
        let exact = |f: &dyn Fn(ArrayView1<f64>) -> (f64, f64)| wide.map_axis(Axis(axis), f);
        let sums = exact(&|lane| (lane.sum(), lane.fold(0.0, |sum, x| sum + x.abs())));
        let means = sums.mapv(|(sum, scale)| (sum / len as f64, scale / len as f64));
        let variances = exact(&|lane| [lane.var(0.0); 2].into());
        assert_agrees(&x.sum(axis), &sums, within(1e-6));
        assert_agrees(&x.var(axis, 0), &variances, within(1e-5));
        let (mean, nanmean, nanvar) = eval((x.mean(axis), x.nanmean(axis), x.nanvar(axis, 0)))?;
        assert_agrees(&mean, &means, within(1e-6));
        assert_agrees(&nanmean, &means, within(1e-6));
        assert_agrees(&nanvar, &variances, within(1e-5));
    }
    Ok(())
}

const LONG: usize = (1 << 21) + 77;

/// Small whole parts, so that sums are exact and the extremes occur many times.
fn tied_values() -> Vec<Complex32> {
    let part = |seed| random::<i8>(seed, &[LONG], -4.0, 4.0).into_iter().map(f32::from);
    part(1).zip(part(2)).map(|(re, im)| Complex32::new(re, im)).collect()
}

/// The least and greatest value, as their bits, and their positions.
fn extrema(device: &Device, host: &[Complex32]) -> Result<[([u32; 2], i64); 2]> {
    let z = device.array(host, [host.len()])?;
    Ok([(bits(z.min(..).item()?), z.argmin(..).item()?), (bits(z.max(..).item()?), z.argmax(..).item()?)])
}

fn bits(z: Complex32) -> [u32; 2] {
    [z.re.to_bits(), z.im.to_bits()]
}

tests! {
    fn one_long_axis_is_accurate(device) {
        check_accuracy(device, &[1_500_001], 30_000.0, 30_001.0)?;
        check_accuracy(device, &[300_000], -1.0, 1.0)?;
    }

    fn long_columns_are_accurate(device) {
        check_accuracy(device, &[400_001, 3], 30_000.0, 30_001.0)?;
    }

    fn long_rows_are_accurate(device) {
        check_accuracy(device, &[3, 400_001], 0.1, 0.100_01)?;
    }

    fn middle_and_square_axes_are_accurate(device) {
        check_accuracy(device, &[2, 20_001, 33], -1e6 - 1.0, -1e6)?;
        check_accuracy(device, &[1025, 1031], 30_000.0, 30_001.0)?;
    }

    fn an_outlier_at_either_end_does_not_spoil_a_variance(device) {
        for position in [0, 199_999] {
            let mut host = random::<f32>(3, &[200_000], 1.0, 2.0);
            host[position] = 1000.0;
            let exact = host.mapv(f64::from).var(0.0);
            let found = f64::from(upload(device, &host)?.var(.., 0).item()?);
            assert!((found - exact).abs() <= 1e-5 * exact, "at {position}: {found}, expected {exact}");
        }
    }

    fn many_short_slices_that_start_at_an_outlier_keep_their_variances(device) {
        let levels = random::<f32>(4, &[20_000], 1.0, 2.0);
        let host = ndarray::Array2::from_shape_fn([20_000, 16], |(row, at)| if at == 0 { 0.0 } else { levels[row] });
        let exact = levels.mapv(|level| f64::from(level).powi(2) * 15.0 / 256.0);
        let close = |found: f32, exact: &f64| (f64::from(found) - exact).abs() <= 1e-5 * exact;
        assert_agrees(&upload(device, &host)?.var(1, 0), &exact, close);
        assert_agrees(&upload(device, &host.t())?.var(0, 0), &exact, close);
    }

    fn a_sum_does_not_stall_at_2_to_the_24(device) {
        let len = (1 << 24) + (1 << 20);
        assert_eq!(device.ones::<f32>([1])?.broadcast_to([len]).sum(..).item()?, len as f32);
    }

    #[gpu_only]
    #[unsanitized]
    fn a_sum_of_a_third_of_a_billion_ones_is_exact(device) {
        assert_eq!(device.ones::<f32>([(1 << 28) + (1 << 26)])?.sum(..).item()?, 335_544_320.0);
    }

    fn complex_sums_and_ties(device) {
        let host = tied_values();
        assert_eq!(device.array(&host, [LONG])?.sum(..).item()?, host.iter().sum());
        let first = |z: Complex32| (bits(z), host.iter().position(|&other| other == z).unwrap() as i64);
        assert_eq!(extrema(device, &host)?, [-3.0, 3.0].map(|part| first(Complex32::new(part, part))));
    }

    fn the_first_of_equal_complex_values_wins(device) {
        // The zeros compare equal, and their signs show which was taken.
        let mut host = vec![Complex32::new(2.0, 0.0); LONG];
        host[0].im = -0.0;
        assert_eq!(extrema(device, &host)?, [(bits(host[0]), 0); 2]);
    }

    fn the_first_complex_nan_wins(device) {
        let (mut host, first) = (tied_values(), 1_234_567);
        host[first] = Complex32::new(-1.0, f32::NAN);
        for later in (first + 1..LONG).step_by(4099) {
            host[later] = Complex32::new(f32::NAN, later as f32);
        }
        assert_eq!(extrema(device, &host)?, [(bits(host[first]), first as i64); 2]);
        let kept = host.iter().filter(|z| !z.is_nan()).sum();
        assert_eq!(device.array(&host, [LONG])?.nansum(..).item()?, kept);
    }

    fn nansum_and_nan_to_num(device) {
        let whole = random::<i8>(5, &[LONG], -3.0, 9.0).into_dimensionality::<Ix1>().unwrap();
        let mut host: Array1<f32> = whole.mapv(|x| if x == 8 { f32::NAN } else { x.into() });
        let sum: f32 = host.iter().filter(|x| !x.is_nan()).sum();
        assert_eq!(upload(device, &host)?.nansum(..).item()?, sum);

        let mut clean = host.mapv(|x| if x.is_nan() { 0.0 } else { x });
        (host[0], clean[0]) = (f32::NEG_INFINITY, f32::MIN);
        (host[LONG - 1], clean[LONG - 1]) = (f32::INFINITY, f32::MAX);
        let x = upload(device, &host)?;
        assert_same(&x.nan_to_num(), &clean);
        assert!(x.nansum(..).item()?.is_nan(), "infinities of both signs cancel to NaN");
    }
}
