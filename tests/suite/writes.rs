//! `set`, `update`, `update_slice`, `put` and `add_at`.

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::array;

use crate::support::{assert_error, assert_same, random, upload, with_peak};

/// The copies on write that `write` makes, and the most memory that it takes beyond what is in use before.
fn cost(device: &Device, write: impl FnOnce() -> Result<()>) -> Result<(usize, usize)> {
    let before = device.memory_stats().copies_on_write;
    let ((), bytes) = with_peak(device, write)?;
    Ok((device.memory_stats().copies_on_write - before, bytes))
}

tests! {
    fn set_broadcasts_into_a_slice(device) {
        let mut x = device.zeros::<i32>([3, 3])?;
        x.set(s![1.., 0], 7)?;
        x.set(s![..;2, ..0;-1], device.array(&[1, 2], [1, 1, 1, 2])?)?;
        x.set(s![1, 1], x.max(..) + 1)?;
        x.set(s![3..], 9)?;
        assert_same(&x, &array![[0, 2, 1], [7, 8, 0], [7, 2, 1]]);
        x.set(s![..], x.max(0))?;
        assert_same(&x, &array![[7, 8, 1], [7, 8, 1], [7, 8, 1]]);

        let (mut one, mut none) = (device.full([], 2)?, device.zeros::<i32>([0, 2])?);
        one.update(|x| x * x)?;
        none.update(|x| x + 1)?;
        none.put([1], 1, 1)?;
        none.add_at([0; 0], 1, 0)?;
        assert_eq!((one.item()?, none.shape()), (4, &[0, 2][..]));
    }

    fn no_other_handle_sees_a_write(device) {
        let mut x = device.arange(0, 4, 1)?;
        let clone = x.clone();
        x.set(s![0], 10)?;
        let view = x.flip(0).eval()?;
        x.put([1], 11, 0)?;
        let pending = &x * 2;
        x.add_at([2], 10, 0)?;
        let mut stashed = None;
        x.update(|x| stashed.insert(x.slice(s![1..])).max(0) + x)?;
        assert_same(&x, &array![22, 23, 24, 15]);
        assert_same(&clone, &array![0, 1, 2, 3]);
        assert_same(&view, &array![3, 2, 1, 10]);
        assert_same(&pending, &array![20, 22, 4, 6]);
        assert_same(&stashed.unwrap(), &array![11, 12, 3]);

        let mut repeated = device.arange(0, 2, 1)?.broadcast_to([2, 2]).eval()?;
        repeated.set(s![0, 0], 5)?;
        assert_same(&repeated, &array![[5, 1], [0, 1]]);
    }

    fn overlapping_writes_read_first(device) {
        for n in [3, 1000] {
            let host = random::<i32>(1, &[n, n], -99.0, 99.0).into_dimensionality::<ndarray::Ix2>().unwrap();
            let mut x = upload(device, &host)?;
            x.update(|x| x + x.t())?;
            let mut host = &host + &host.t();
            assert_same(&x, &host);

            x.update_slice(s![1..], |x| x.slice(s![..-1]))?;
            let earlier = host.slice(ndarray::s![..-1, ..]).to_owned();
            host.slice_mut(ndarray::s![1.., ..]).assign(&earlier);
            x.update_slice(s![-1], |x| x.max(1))?;
            let maxima = host.fold_axis(ndarray::Axis(1), i32::MIN, |a, b| *a.max(b));
            host.row_mut(n - 1).assign(&maxima);
            assert_same(&x, &host);
        }
    }

    #[alone]
    fn writes_take_no_more_memory_than_they_must(device) {
        const ROW: usize = 1024;
        const WHOLE: usize = 256 * ROW;
        let (mut x, y) = (device.zeros::<f32>([256, 256])?, device.ones::<f32>([256, 256])?);
        assert_eq!(cost(device, || x.update(|x| x * 0.9 + &y))?, (0, 0));
        assert_eq!(cost(device, || x.set(s![1.., 0], 2.0))?, (0, 0));
        assert_eq!(cost(device, || x.set(s![0], x.slice(s![1])))?, (0, 0));
        assert_eq!(cost(device, || x.update_slice(s![.., 0], |x| x.slice(s![.., -1])))?, (0, 0));
        assert_eq!(cost(device, || x.update_slice(s![.., ..;2], |x| x.slice(s![.., 1..;2])))?, (0, 0));
        assert_eq!(cost(device, || x.update_slice(s![0], |x| x.slice(s![.., 0])))?, (0, ROW));
        assert_eq!(cost(device, || x.update(|x| x.t()))?, (0, WHOLE));
        for write in [Array::put, Array::add_at] {
            let (copies, bytes) = cost(device, || write(&mut x, [3, 200, 3], y.slice(s![..3]), 0))?;
            assert!(copies == 0 && bytes < WHOLE / 2, "{copies} copies and {bytes} bytes");
        }

        let mut shared = x.clone();
        assert_eq!(cost(device, || shared.update(|x| x + 1.0))?, (1, WHOLE));
        let mut row = x.slice(s![5]).eval()?;
        assert_eq!(cost(device, || row.set(s![0], 1.0))?, (1, ROW));
        assert_eq!(cost(device, || row.set(s![1], 1.0))?, (0, 0));
    }

    #[alone]
    fn a_few_indices_cost_little_in_a_long_vector(device) {
        let (mut x, values) = (device.zeros::<f32>([1 << 20])?, device.arange(1.0, 4.0, 1.0)?);
        let (_, bytes) = cost(device, || {
            x.put([9, -1, 9], &values, 0)?;
            x.add_at([9, -1, 9], &values, 0)
        })?;
        assert!(bytes < 1 << 18, "{bytes} bytes");
        assert_eq!(x.take([9, -1, 0], 0).to_vec()?, [7.0, 4.0, 0.0]);
    }

    fn a_failed_write_changes_nothing(device) {
        let mut x = device.arange(0, 4, 1)?;
        let other = device.arange(10, 14, 1)?;
        let failures = [
            (x.set(s![..2], other.take([0, 4], 0)), "take: index 4"),
            (x.update(|x| x + other.take([0, 1, 2, -5], 0)), "take: index -5"),
            (x.put([0, 4], 9, 0), "put: index 4"),
            (x.put([0, 1], other.take([0, 9], 0), 0), "take: index 9"),
            (x.add_at([0, -5], 9, 0), "add_at: index -5"),
            (x.add_at([0, 1, 2, 3, 4], 9, 0), "add_at: index 4"),
            (x.set(s![4], 9), "set: index 4"),
        ];
        for (result, text) in failures {
            assert_error(result, ErrorKind::Index, &[text, file!()]);
        }
        assert_error(x.set(s![..3], &other), ErrorKind::Shape, &["set:", "[4]", "[3]"]);
        assert_error(x.update(|x| x.broadcast_to([2, 4])), ErrorKind::Shape, &["update:", "[2, 4]"]);
        assert_error(x.update_slice(s![4..], |x| x.reshape([3])), ErrorKind::Shape, &["reshape:"]);
        assert_error(x.put([0, 1], &other, 0), ErrorKind::Shape, &["put:", "[4]", "[2]"]);
        assert_error(x.add_at([0], 1, 1), ErrorKind::Axis, &["add_at: axis 1"]);
        assert_error(device.zeros([0])?.put([0], 1, 0), ErrorKind::Index, &["size 0"]);
        assert_same(&x, &array![0, 1, 2, 3]);
    }

    fn put_and_add_at_take_indices_of_any_shape(device) {
        let (mut x, indices) = (device.zeros::<i32>([2, 5])?, device.array(&[4, 0, -1, 2], [2, 2])?);
        x.put(&indices, device.array(&[1, 2, 3, 4], [2, 2])?, 1)?;
        x.add_at(&indices, device.array(&[10, 20], [2, 1, 1])?, -1)?;
        x.put(1, device.array(&[7, 8], [2])?, 1)?;
        assert_same(&x, &array![[12, 7, 14, 0, 23], [22, 8, 24, 0, 43]]);
        x.put([1, 0], x.slice(s![..]), 0)?;
        assert_same(&x, &array![[22, 8, 24, 0, 43], [12, 7, 14, 0, 23]]);
    }

    fn equal_indices_along_an_axis_of_extent_1_read_first(device) {
        let mut x = device.ones::<i32>([2, 3])?.slice(s![..1]).eval()?;
        x.put(vec![0; 10_000], &x + 1, 0)?;
        assert_same(&x, &array![[2, 2, 2]]);
    }

    fn of_many_equal_indices_the_last_wins(device) {
        let indices = random::<u16>(2, &[100_000], 0.0, 900.0);
        let (mut x, mut expected) = (device.full([1000], -1)?, vec![-1; 1000]);
        x.put(upload(device, &indices)?, device.arange(0, 100_000, 1)?, 0)?;
        indices.iter().zip(0..).for_each(|(&index, value)| expected[usize::from(index)] = value);
        assert_eq!(x.to_vec()?, expected);
    }

    fn add_at_is_accurate_and_repeatable(device) {
        let (indices, values) = (random::<u8>(3, &[100_000], 0.0, 7.0), random::<f64>(4, &[100_000], 0.0, 1.0));
        let mut exact = [0.0; 8];
        indices.iter().zip(&values).for_each(|(&index, value)| exact[usize::from(index)] += value);
        let (indices, values) = (upload(device, &indices)?, upload(device, &values)?);
        let run = || {
            let mut x = device.full([8], -0.0_f64)?;
            x.add_at(&indices, &values, 0).and_then(|()| x.to_vec())
        };
        let sums = run()?;
        approx::assert_relative_eq!(sums[..], exact[..], max_relative = 1e-13);
        assert!(sums[7].is_sign_negative(), "an element that no index names keeps its bits");
        assert_eq!(sums, run()?);

        let mut halves = device.zeros::<f16>([1])?;
        halves.add_at(vec![0; 6000], f16::ONE, 0)?;
        assert_eq!(halves.item()?, f16::from_f32(6000.0));
    }

    fn threads_write_to_their_own_clones(device) {
        let x = device.zeros::<i32>([5000])?;
        std::thread::scope(|scope| {
            for step in 1..=4 {
                let mut mine = x.clone();
                scope.spawn(move || {
                    (0..20).for_each(|_| mine.update(|x| x + step).unwrap());
                    assert_eq!(mine.to_vec().unwrap(), [20 * step; 5000]);
                });
            }
        });
        assert_eq!(x.to_vec()?, [0; 5000]);
    }
}
