//! Loops that only the CPU has, at the sizes where they begin and with ragged ends.

use cuarray::distance::{Options, cdist_with};
use cuarray::prelude::*;
use cuarray::{Element, Number};
use ndarray::{Array2, ArrayD, ArrayView1, Axis, Ix2, s as part};

use crate::support::{assert_agrees, assert_same, random, upload};

fn matrix<T: Element>(seed: u64, shape: [usize; 2], low: f64, high: f64) -> Array2<T> {
    random(seed, &shape, low, high).into_dimensionality::<Ix2>().unwrap()
}

/// Halves, ones and twos of either sign, with a NaN in one place of eight. Their sums and products are exact.
fn factors(shape: &[usize]) -> ArrayD<f32> {
    random::<u8>(1, shape, 0.0, 8.0)
        .mapv(|i| [f32::NAN, 0.5, 2.0, -0.5, -2.0, 1.0, -1.0, 1.0][usize::from(i % 8)])
}

fn running(x: &ArrayD<f32>, axis: usize, nan: f64, merge: fn(f64, f64) -> f64) -> ArrayD<f64> {
    let mut wide = x.mapv(|x| if x.is_nan() { nan } else { x.into() });
    wide.accumulate_axis_inplace(Axis(axis), |&before, value| *value = merge(before, *value));
    wide
}

fn check_product<T: Number>(device: &Device, [m, n, k]: [usize; 3], wrap: fn(i64) -> T) -> Result<()> {
    let (a, b) = (matrix::<i64>(1, [m, k], -9e18, 9e18), matrix::<i64>(2, [k, n], -9e18, 9e18));
    let (a, b) = (a.mapv(|x| x ^ (x >> 31)), b.mapv(|x| x ^ (x >> 31)));
    let expected = Array2::from_shape_fn((m, n), |(i, j)| {
        wrap((0..k).fold(0_i64, |sum, k| sum.wrapping_add(a[[i, k]].wrapping_mul(b[[k, j]]))))
    });
    let (a, b) = (a.mapv(wrap), b.mapv(wrap));
    assert_same(&upload(device, &a)?.matmul(upload(device, &b)?), &expected);
    let [a, b] = [a, b].map(|x| upload(device, &x.t().as_standard_layout()));
    assert_same(&a?.t().broadcast_to([2, m, k]).matmul(b?.t()).slice(s![1]), &expected);
    Ok(())
}

/// Interleaves two to five planes, and takes them apart again.
fn check_planes<T: Element>(device: &Device, shape: [usize; 2]) -> Result<()> {
    let hosts = [1, 2, 3, 4, 5].map(|seed| matrix::<T>(seed, shape, 0.0, 200.0));
    let planes = hosts.iter().map(|host| upload(device, host)).collect::<Result<Vec<_>>>()?;
    for count in 2..=5 {
        let views = Vec::from_iter(hosts[..count].iter().map(|host| host.view()));
        let [apart, together] = [0, 2].map(|axis| ndarray::stack(Axis(axis), &views).unwrap());
        assert_same(&stack(&planes[..count], 2), &together);
        let copied = |host, order: [usize; 3]| {
            Ok::<_, cuarray::Error>(concat([upload(device, host)?.permute_dims(order)], 0))
        };
        assert_same(&copied(&apart, [1, 2, 0])?, &together);
        assert_same(&copied(&together, [2, 0, 1])?, &apart);
    }
    Ok(())
}

/// Light maps of each kind of operand and of store.
fn check_light_maps(device: &Device, shape: [usize; 2]) -> Result<()> {
    let [a, b] = [1, 2].map(|seed| matrix::<f64>(seed, shape, -9.0, 9.0));
    let (x, y) = (upload(device, &a)?, upload(device, &b)?);
    assert_same(&(&x * 2.0 + &y), &(&a * 2.0 + &b));
    assert_same(&(x.flip(1) - y.slice(s![0])), &(&a.slice(part![.., ..;-1]) - &b.row(0)));
    assert_same(
        &(x.slice(s![1.., ..-1;2]) * y.slice(s![..-1, 1..;2])),
        &(&a.slice(part![1.., ..-1;2]) * &b.slice(part![..-1, 1..;2])),
    );
    // The first plane's register must outlast the work on the second.
    let (t, u) = (&x + 1.0, &a + 1.0);
    assert_same(
        &stack([t.clone(), (&t * 2.0 - &y) * 3.0], 2),
        &ndarray::stack![Axis(2), u, (&u * 2.0 - &b) * 3.0],
    );

    let (mut x, mut a) = (x, a);
    x.update(|x| x * 0.5 + &y)?;
    x.update(|x| (&y + 1.0) * x)?;
    a = (&b + 1.0) * (a * 0.5 + &b);
    x.set(s![.., 1..;3], y.slice(s![.., 1..;3]))?;
    a.slice_mut(part![.., 1..;3]).assign(&b.slice(part![.., 1..;3]));
    x.update_slice(s![1..], |x| x.slice(s![1..]))?;
    assert_same(&x, &a);
    for (first, step, value) in [(1, 2, 7.0), (3, 1, 0.0), (5, 1, 2.5)] {
        x.set(s![1.., first..;step], value)?;
        a.slice_mut(part![1.., first..;step]).fill(value);
        assert_same(&x, &a);
    }
    Ok(())
}

/// Divides every pair of these values, as they wrap into `T`.
fn check_division<T: cuarray::Integer + Into<i64>>(
    device: &Device,
    values: &[i64],
    wrap: fn(i64) -> T,
) -> Result<()> {
    let values = Vec::from_iter(values.iter().map(|&value| wrap(value)));
    let expected = |part: usize| {
        Array2::from_shape_fn([values.len(); 2], |(i, j)| {
            let (x, y): (i64, i64) = (values[i].into(), values[j].into());
            let floor = (x * y.signum()).checked_div_euclid(y.abs());
            wrap(floor.map_or(0, |floor| [floor, x - floor * y][part]))
        })
    };
    let y = device.array(&values, [values.len()])?;
    assert_same(&y.expand_dims(1).floor_divide(&y), &expected(0));
    assert_same(&y.expand_dims(1).remainder(&y), &expected(1));
    Ok(())
}

tests! {
    #[cpu_only]
    fn narrow_integers_divide_exactly(device) {
        let bytes = Vec::from_iter(0..256);
        check_division(device, &bytes, |x| x as i8)?;
        check_division(device, &bytes, |x| x as u8)?;
        let near_powers = (0..32).flat_map(|bit| [-1, 0, 1].map(|gap| (1_i64 << bit) + gap)).flat_map(|x| [x, -x]);
        let values = Vec::from_iter(near_powers.chain(random::<i64>(1, &[100], -2e9, 2e9)));
        check_division(device, &values, |x| x as i16)?;
        check_division(device, &values, |x| x as u16)?;
        check_division(device, &values, |x| x as i32)?;
        check_division(device, &values, |x| x as u32)?;
    }

    #[cpu_only]
    fn wide_integers_round_once(device) {
        let near = |bit: u32| (-1030..1030).map(move |gap| (1_i64 << bit).wrapping_add(gap));
        let values = Vec::from_iter([0, 31, 32, 53, 54, 62, 63].into_iter().flat_map(near).flat_map(|x| [x, x.wrapping_neg()]));
        let found = device.array(&values, [values.len()])?.astype::<f64>().to_vec()?;
        assert!(found.into_iter().map(f64::to_bits).eq(values.iter().map(|&x| (x as f64).to_bits())));
    }

    #[cpu_only]
    fn light_maps_in_pieces(device) {
        for shape in [[2, 70_001], [521, 259], [67, 2051]] {
            check_light_maps(device, shape)?;
        }
    }

    #[cpu_only]
    fn light_maps_past_the_caches(device) {
        check_light_maps(device, [601, 1777])?;
        for value in [0.0, 2.5] {
            assert!(device.full([3_200_001], value)?.to_vec()?.into_iter().all(|x: f64| x == value));
        }
    }

    #[cpu_only]
    fn planes_interleave(device) {
        for shape in [[3, 11], [131, 259]] {
            check_planes::<u8>(device, shape)?;
            check_planes::<f16>(device, shape)?;
            check_planes::<f32>(device, shape)?;
            check_planes::<Complex64>(device, shape)?;
        }
    }

    #[cpu_only]
    fn plain_scans(device) {
        for shape in [[1, 24_001, 1], [1, 16_000, 1], [7, 67, 1], [3, 5, 64], [2, 4, 203], [1, 3, 8200]] {
            let host = factors(&shape);
            let (x, wide) = (upload(device, &host)?, upload(device, &host.mapv(f64::from))?);
            let (sums, products) = (running(&host, 1, 0.0, |a, b| a + b), running(&host, 1, 1.0, |a, b| a * b));
            assert_same(&x.nancumsum(1), &sums.mapv(|x| x as f32));
            assert_same(&x.nancumprod(1), &products.mapv(|x| x as f32));
            assert_same(&wide.nancumsum(1), &sums);
            assert_same(&wide.nancumprod(1), &products);
            assert_same(&wide.cumprod(1), &running(&host, 1, f64::NAN, |a, b| a * b));
        }
    }

    #[cpu_only]
    fn a_plain_scan_of_a_slice_may_overwrite_it(device) {
        let mut x = device.ones::<f32>([20_001])?;
        assert!(x.slice(s![1..]).cumsum(0).to_vec()?.into_iter().eq((1..20_001).map(|i| i as f32)));
        x.update(|x| x.cumsum(0))?;
        assert!(x.to_vec()?.into_iter().eq((1..20_002).map(|i| i as f32)));
    }

    #[cpu_only]
    fn products_and_positions_skip_nan(device) {
        let mut host = factors(&[203, 131]);
        // A column whose only number is the worst there is.
        host.index_axis_mut(Axis(1), 70).fill(f32::NAN);
        let mut marked = host.clone();
        marked[[102, 70]] = f32::NEG_INFINITY;
        for axis in 0..2 {
            let product = |line: ArrayView1<f32>| line.iter().filter(|x| !x.is_nan()).map(|&x| f64::from(x)).product();
            let products = host.map_axis(Axis(axis), product).mapv(|x: f64| x as f32);
            assert_same(&upload(device, &host)?.nanprod(axis), &products);
            let first_greatest = |line: ArrayView1<f32>| {
                line.iter().position(|&x| x == line.fold(f32::NAN, |a, &b| a.max(b))).unwrap() as i64
            };
            assert_same(&upload(device, &marked)?.nanargmax(axis), &marked.map_axis(Axis(axis), first_greatest));
        }
    }

    #[cpu_only]
    fn extrema_of_numbers_are_found_after_any_run_of_nan(device) {
        // Line `i` starts with `i` NaNs, and then has many ties.
        let mut host = matrix::<f64>(1, [150, 171], -40.0, 40.0).mapv(f64::round);
        host.indexed_iter_mut().filter(|((i, j), _)| j < i).for_each(|(_, x)| *x = f64::NAN);
        host.slice_mut(part![7, 7..]).fill(f64::INFINITY);
        let least = host.map_axis(Axis(1), |line| line.fold(f64::NAN, |a, &b| a.min(b)));
        let places = ndarray::Zip::from(host.rows()).and(&least);
        let places = places.map_collect(|line, least| line.iter().position(|x| x == least).unwrap() as i64);
        for (x, axis) in [(upload(device, &host)?, 1), (upload(device, &host.t())?, 0)] {
            assert_same(&x.nanmin(axis), &least);
            assert_same(&x.nanargmin(axis), &places);
            assert_same(&(-x.astype::<f32>()).nanargmax(axis), &places);
        }
    }

    #[cpu_only]
    fn a_product_keeps_factors_that_cancel_together(device) {
        let [small, large] = [2_f32.powi(-120), 2_f32.powi(120)];
        let factors = [small, small, small, large, large, large].repeat(500);
        assert_eq!(device.array(&factors, [3000])?.prod(..).item()?, 1.0);
    }

    #[cpu_only]
    fn an_extreme_byte_counts_wherever_it_is(device) {
        for len in [127, 128, 129, 300] {
            let odd = Array2::from_shape_fn((len, len), |(i, j)| i == j && i % 5 != 1);
            let found = odd.diag().to_owned();
            assert_same(&upload(device, &odd)?.any(1), &found);
            assert_same(&upload(device, &odd.mapv(|x| !x))?.all(1), &found.mapv(|x| !x));
            let (signed, unsigned) = (|x| if x { -100_i8 } else { 5 }, |x| if x { 200_u8 } else { 5 });
            assert_same(&upload(device, &odd.mapv(signed))?.min(1), &found.mapv(signed));
            assert_same(&upload(device, &odd.mapv(signed))?.max(1), &found.mapv(|_| 5));
            assert_same(&upload(device, &odd.mapv(unsigned))?.max(1), &found.mapv(unsigned));
        }
    }

    #[cpu_only]
    fn long_ranges(device) {
        assert!(device.arange(7_i32, -20_000, -3)?.to_vec()?.into_iter().eq((0..6669).map(|i| 7 - 3 * i)));
        assert!(device.arange(u64::MAX - 5000, u64::MAX, 1)?.to_vec()?.into_iter().eq(u64::MAX - 5000..u64::MAX));
        assert!(device.arange(0_i16, 5000, 1)?.to_vec()?.into_iter().eq(0..5000));
        assert!(device.arange(1_f32, 2000.0, 0.5)?.to_vec()?.into_iter().eq((2..4000).map(|i| i as f32 / 2.0)));
        let spaced = |i: i32| if i == 4999 { 0.75 } else { f64::from(i) * (-3.25 / 4999.0) + 4.0 };
        assert!(device.linspace(4.0, 0.75, 5000)?.to_vec()?.into_iter().eq((0..5000).map(spaced)));
        assert!(device.linspace(4_f32, 0.75, 5000)?.to_vec()?.into_iter().eq((0..5000).map(|i| spaced(i) as f32)));
    }

    #[cpu_only]
    fn dot_products_round_each_term(device) {
        // The repeats run a kept plan on other buffers.
        for (seed, len) in [(1, 64), (3, 95), (5, 95), (7, 95), (9, 95), (11, 140_001)] {
            let [x, y] = [seed, seed + 1].map(|seed| random::<f32>(seed, &[len], 0.0, 1.0));
            let exact: f64 = (&x * &y).iter().map(|&term| f64::from(term)).sum();
            let (x, y) = (upload(device, &x)?, upload(device, &y)?);
            assert_eq!(x.matmul(&y).item()?, exact as f32, "{len} terms");
        }
        let thirds = device.full([100], 1.0_f64 / 3.0)?;
        assert_eq!((&thirds * device.full([100], 3.0_f64)?).sum(..).item()?, 100.0);
    }

    #[cpu_only]
    fn integer_products_wrap(device) {
        for extents in [[8, 16, 8], [11, 35, 131], [9, 260, 9]] {
            check_product(device, extents, |x| x as i32)?;
            check_product(device, extents, |x| x as u64)?;
        }
    }

    #[cpu_only]
    fn products_of_two_differences(device) {
        for features in [3, 19, 140] {
            let [u, p] = [1, 2].map(|seed| matrix::<f32>(seed, [13, features], -9.0, 9.0).mapv(f32::round));
            let [v, q] = [3, 4].map(|seed| matrix::<f32>(seed, [37, features], -9.0, 9.0).mapv(f32::round));
            let expected =
                Array2::from_shape_fn((13, 37), |(i, j)| (&u.row(i) - &v.row(j)).dot(&(&p.row(i) - &q.row(j))));
            let [u, v, p, q] = [u, v, p, q].map(|x| upload(device, &x));
            let (u, v, p, q) = (u?.expand_dims(1), v?, p?.expand_dims(1), q?);
            assert_same(&((&u - &v) * (&p - &q)).sum(2), &expected);
            assert_same(&((&v - &u) * (&q - &p)).sum(2), &expected);
            assert_same(&((&u - &v) * (&q - &p)).sum(2), &expected.mapv(|x| 0.0 - x));
        }
    }

    #[cpu_only]
    fn mahalanobis_in_strips(device) {
        let [a, b, root] = [(1, 13), (2, 37), (3, 19)].map(|(seed, len)| matrix::<f64>(seed, [len, 19], -1.0, 1.0));
        let inverse = root.dot(&root.t()) + Array2::<f64>::eye(19);
        let expected = Array2::from_shape_fn((13, 37), |(i, j)| {
            let gap = &a.row(i) - &b.row(j);
            gap.dot(&inverse.dot(&gap)).sqrt()
        });
        let options = Options::default().inverse_covariance(Vec::from_iter(inverse));
        let found = cdist_with(upload(device, &a)?, upload(device, &b)?, Metric::Mahalanobis, &options);
        assert_agrees(&found, &expected, |found, exact| (found - exact).abs() <= 1e-12 * exact);
    }
}
