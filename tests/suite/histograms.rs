//! `histogram` and `bincount`.

use cuarray::prelude::*;
use cuarray::{ErrorKind, Float, Real};

use crate::fixtures::Bound::{Exact, Value};
use crate::fixtures::{Group, HISTOGRAMS, Stored, for_types};
use crate::support::{assert_error, random, upload};

for_types! { of: like_numpy [
    i8 i8, i16 i16, i32 i32, i64 i64, u8 u8, u16 u16, u32 u32, u64 u64,
    f16 cuarray::f16, bf16 cuarray::bf16, f32 f32, f64 f64
] }

fn like_numpy<T: Stored + Real>(device: &Device) -> Result<()> {
    for case in 0..4 {
        let mut group = Group::new(&HISTOGRAMS, format!("{}/{case}", T::DTYPE));
        let (x, weights, bins) =
            (group.input::<T>("x"), group.input::<f64>("weights"), group.input::<f64>("bins"));
        let (x, weights) = (device.array(&x, [x.len()])?, device.array(&weights, [x.len()])?);
        let (bins, range) = (bins[0] as usize, (bins[1], bins[2]));
        group.check("edges", Exact, &x.histogram_bin_edges(bins, range))?;
        group.check("counts", Exact, &x.histogram(bins, range))?;
        group.check("sums", Value(0), &x.histogram_with(bins, range, &weights))?;
        group.finish();
    }
    Ok(())
}

/// Checks the edges and their neighbours against a search of the edges.
fn around_edges<T: Float>(device: &Device, bins: usize, range: (f64, f64)) -> Result<()> {
    let edges = device.zeros::<T>([0])?.histogram_bin_edges(bins, range).eval()?;
    let [above, below] = [f64::INFINITY, -f64::INFINITY].map(|far| edges.nextafter(T::from_f64(far)));
    let (x, edges) = (concat([&edges, &above, &below], 0).eval()?, edges.to_vec()?);
    let mut expected = vec![0; bins];
    for x in x.to_vec()?.into_iter().filter(|x| (edges[0]..=edges[bins]).contains(x)) {
        expected[edges.partition_point(|edge| *edge <= x).min(bins) - 1] += 1;
    }
    assert!(x.histogram(bins, range).to_vec()? == expected, "{bins} bins of {} in {range:?}", T::DTYPE);
    Ok(())
}

tests! {
    fn values_beside_an_edge_fall_on_its_right_side(device) {
        for (bins, range) in [(256, (-4.0, 4.0)), (45_000, (0.1, 0.11)), (37, (1e6, 1e6 + 3.0)), (9, (-3e38, 3e38)), (5, (0.0, 1e-43))] {
            around_edges::<f32>(device, bins, range)?;
        }
        for (bins, range) in [(30_000, (-0.1, 77.7)), (37, (1e15, 1e15 + 6.0)), (9, (-8e307, 8e307)), (5, (0.0, 1e-321))] {
            around_edges::<f64>(device, bins, range)?;
        }
    }

    fn counts_and_weights_of_any_length(device) {
        for (size, length) in [(0, 3), (1, 1), (100_003, 2), (100_003, 300), (100_003, 9000), (100_003, 70_000)] {
            let (keys, weights) = (random::<i32>(1, &[size], 0.0, length as f64), random::<i16>(2, &[size], -999.0, 999.0));
            let (mut counts, mut sums) = (vec![0; length], vec![0.0; length]);
            for (&key, &weight) in keys.iter().zip(&weights) {
                counts[key as usize] += 1;
                sums[key as usize] += f64::from(weight);
            }
            let (keys, weights) = (upload(device, &keys)?, upload(device, &weights)?);
            assert!(keys.bincount(length).to_vec()? == counts, "{size} counts in {length}");
            assert!(keys.flip(0).histogram(length, (0.0, length as f64)).to_vec()? == counts, "{size} values in {length}");
            assert!(keys.bincount_with(length, &weights).to_vec()? == sums, "{size} weights in {length}");
        }
    }

    fn keys_that_mostly_step_by_one(device) {
        // The second has the ends of a stepping row, and the third steps out of range.
        for (keys, counts) in [([1, 2, 3, 4], [0, 1, 1, 1, 1]), ([1, 3, 3, 4], [0, 1, 0, 2, 1]), ([3, 4, 5, 6], [0, 0, 0, 1, 1])] {
            let centres = device.array(&keys.map(|key| f64::from(key) + 0.5), [4])?;
            assert_eq!(centres.histogram(5, (0.0, 5.0)).to_vec()?, counts, "{keys:?}");
        }
    }

    fn views_expressions_and_broadcast_weights(device) {
        let x = device.array(&[0_u8, 1, 2, 2, 2, 255], [2, 3])?;
        assert_eq!(x.t().slice(s![..2]).bincount(3).to_vec()?, [1, 1, 2]);
        assert_eq!(x.greater(1).bincount(2).to_vec()?, [2, 4]);
        assert_eq!((&x % 3).bincount_with(3, device.array(&[0.5_f32, 2.0, 8.0], [3])?).to_vec()?, [8.5, 2.0, 10.5]);
        assert_eq!(x.histogram_with(2, (0.0, 2.0), 0.25).to_vec()?, [0.25, 1.0]);
        assert_eq!(x.slice(s![..0]).bincount(0).to_vec()?, []);
    }

    fn mistakes_are_named(device) {
        let counts = |values: [i64; 3], length| device.array(&values, [3])?.bincount(length).eval();
        assert_error(counts([0, -1, 2], 3), ErrorKind::Value, &["bincount", "negative value -1", file!()]);
        assert_error(counts([0, i64::MIN, 2], 3), ErrorKind::Value, &["negative value -92233720368547758"]);
        assert_error(counts([0, 3, 2], 3), ErrorKind::Value, &["value 3", "length of 3"]);
        assert_error(counts([0, 0, 0], 0), ErrorKind::Value, &["length of 0"]);
        assert_error(counts([0, 0, 0], usize::MAX), ErrorKind::Shape, &["bincount"]);
        assert_eq!(counts([0, 2, 2], 3)?.to_vec()?, [1, 0, 2]);

        let x = device.ones::<f32>([3])?;
        for (bins, range, cause) in [
            (0, (0.0, 1.0), "at least one bin"),
            (2, (1.0, 0.0), "(1.0, 0.0) ends before it starts"),
            (2, (0.0, f64::NAN), "not finite"),
            (2, (0.0, 1e300), "not finite in f32"),
            (100, (1e8, 1e8 + 16.0), "cannot tell 100 bins"),
        ] {
            assert_error(x.histogram(bins, range).eval(), ErrorKind::Value, &["histogram", cause, file!()]);
        }
        let weighted = x.histogram_with(2, (0.0, 1.0), device.ones::<f32>([2, 3])?).eval();
        assert_error(weighted, ErrorKind::Shape, &["weights", "[2, 3]", "[3]"]);
    }

    fn absurd_numbers_of_bins_fail_at_once(device) {
        let x = device.array(&[0.5_f32], [1])?;
        assert_error(x.histogram(1 << 40, (0.0, 1.0)).eval(), ErrorKind::Value, &["f32 cannot tell 1099511627776 bins"]);
        assert_error(x.histogram(1 << 61, (0.0, 1.0)).eval(), ErrorKind::Shape, &["2305843009213693952 bins"]);
    }
}
