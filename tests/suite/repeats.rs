//! Expressions that recur, and so run from a kept plan, with all that may differ between two runs of one.

use cuarray::prelude::*;
use cuarray::{ErrorKind, concat};

use crate::support::Limit;

/// Enough for a plan to be made, kept and reused.
const ROUNDS: i32 = 5;

tests! {
    fn each_run_has_its_own_data_and_scalars(device) {
        for k in 0..ROUNDS {
            let x = device.array(&[k, 1, 2, 3], [2, 2])?;
            assert_eq!((&x * k + 7 * k).to_vec()?, [k * k + 7 * k, 8 * k, 9 * k, 10 * k]);
            let (sums, wide) = ((&x + k).sum(0) * i64::from(-k), i64::from(k));
            let expected = [-wide * (3 * wide + 2), -wide * (2 * wide + 4)];
            let (total, both) = eval((sums.sum(..), concat([&sums, &(&sums + 1)], 0)))?;
            assert_eq!(total.item()?, expected[0] + expected[1]);
            assert_eq!(both.to_vec()?, [expected, expected.map(|sum| sum + 1)].concat());
            let z = Complex64::new(k.into(), -f64::from(k + 1));
            assert_eq!((x.slice(s![1]).astype::<Complex64>() + z).to_vec()?, [z + 2.0, z + 3.0]);
        }
    }

    fn one_buffer_twice_differs_from_two_buffers(device) {
        let (x, y) = (device.array(&[1, 2], [1, 2])?, device.array(&[10, 20], [1, 2])?);
        for _ in 0..ROUNDS {
            assert_eq!((&x + &x).to_vec()?, [2, 4]);
            assert_eq!((&x + &y).to_vec()?, [11, 22]);
            assert_eq!((x.t() + x.t()).to_vec()?, [2, 4]);
            assert_eq!((x.t() + y.t()).to_vec()?, [11, 22]);
        }
    }

    fn views_differ_by_offset_and_stride(device) {
        let x = device.array(&[1, 2, 3, 4, 5], [5])?;
        for _ in 0..ROUNDS {
            for (items, [a, b]) in [(s![0..2], [1, 2]), (s![1..3], [2, 3]), (s![0..4;2], [1, 3])] {
                assert_eq!((-x.slice(items)).to_vec()?, [-a, -b]);
                assert_eq!((-&x).slice(items).to_vec()?, [-a, -b]);
            }
        }
    }

    fn a_failure_blames_its_own_line_and_spoils_no_later_run(device) {
        let x = device.array(&[1, 2], [2])?;
        for k in 0..ROUNDS {
            for index in [k + 2, 1] {
                let picks = device.array(&[index], [1])?;
                let first = (x.take(&picks, 0).to_vec(), line!());
                let second = (x.take(&picks, 0).to_vec(), line!());
                for (result, line) in [first, second] {
                    if index == 1 {
                        assert_eq!(result?, [2]);
                        continue;
                    }
                    let error = result.unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::Index);
                    let text = error.to_string();
                    assert!(text.contains(&format!("index {index} ")) && text.contains(&format!(":{line}:")), "{text}");
                }
            }
        }
    }

    fn more_expressions_than_are_kept(device) {
        let x = device.array(&Vec::from_iter(0..700), [700])?;
        for index in (0..700).flat_map(|index| [index; 3]) {
            assert_eq!((x.slice(s![index]) * 2).item()?, 2 * index);
        }
    }

    #[alone]
    fn a_kept_plan_holds_no_memory_and_outlives_a_lack_of_it(device) {
        let before = device.memory_stats().in_use;
        for k in 0..ROUNDS {
            let x = device.array(&[k; 4096], [64, 64])?;
            let centred = &x - x.max(0);
            let limit = Limit::new(device, 1024);
            assert_eq!(centred.eval().unwrap_err().kind(), ErrorKind::OutOfMemory);
            drop(limit);
            assert_eq!(centred.to_vec()?, [0; 4096]);
        }
        assert_eq!(device.memory_stats().in_use, before);
    }
}
