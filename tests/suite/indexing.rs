//! Takes, joins, rolls, padding and differences. Literal results are NumPy's.

use cuarray::prelude::*;
use cuarray::{ErrorKind, PadMode};
use ndarray::{Array2, array};

use crate::harness::thinned;
use crate::support::{assert_error, assert_same};

fn table(device: &Device) -> Result<Array<i32>> {
    device.array(&[1, 2, 3, 4, 5, 6], [2, 3])
}

tests! {
    fn take_accepts_lists_arrays_and_integers(device) {
        let (x, expected) = (table(device)?, array![[3, 1], [6, 4]]);
        assert_same(&x.take([-1, 0], 1), &expected);
        assert_same(&x.take(vec![2_usize, 0], -1), &expected);
        assert_same(&x.take(&[2_u8, 0][..], x.ndim() - 1), &expected);
        assert_same(&x.take(device.array(&[-1_i8, -3], [2])?, 1), &expected);
        assert_same(&x.take(device.array(&[1_u64, 0], [2])? * 2, 1), &expected);
        assert_same(&x.take(-1, 0), &array![4, 5, 6]);
        assert_same(&x.take(device.array(&[1, 0], [2, 1])?, 0), &array![[[4, 5, 6]], [[1, 2, 3]]]);
        assert_eq!(x.take([0; 0], 1).eval()?.shape(), [2, 0]);
        assert_eq!(x.slice(s![..0]).take([0; 0], 0).sum(0).to_vec()?, [0; 3]);
    }

    fn take_along_axis_broadcasts_the_other_axes(device) {
        let (x, indices) = (table(device)?, device.array(&[2, -3], [2, 1])?);
        assert_same(&x.take_along_axis(&indices, 1), &array![[3], [4]]);
        assert_same(&x.take_along_axis(indices.t(), 1), &array![[3, 1], [6, 4]]);
        assert_same(&x.slice(s![..1]).take_along_axis(&indices, 1), &array![[3], [1]]);
    }

    fn an_index_out_of_range_is_an_error_and_the_device_goes_on(device) {
        let x = table(device)?;
        for index in [3, -4, 1 << 32, i64::MAX, i64::MIN] {
            let (taken, line) = (x.take([0, index, 1], 1), line!());
            let (what, place) = (format!("take: index {index} is"), format!("{}:{line}:", file!()));
            assert_error(taken.eval(), ErrorKind::Index, &[&what, "axis 1 of size 3", &place]);
            assert_error(taken.sum(..).item(), ErrorKind::Index, &[&what]);
        }
        assert_error(x.take(device.full([1], u64::MAX)?, 0).eval(), ErrorKind::Index, &["axis 0"]);
        assert_error(x.take([usize::MAX], 0).eval(), ErrorKind::Index, &["axis 0"]);
        assert_error(x.slice(s![..1]).take([1], 0).eval(), ErrorKind::Index, &["size 1"]);
        assert_error(x.slice(s![..0]).take([0], 0).eval(), ErrorKind::Index, &["size 0"]);
        assert_error(x.take([1], 0).take([7], 1).eval(), ErrorKind::Index, &["index 7", "axis 1"]);
        assert_error(x.take([7], 0).take([1], 1).eval(), ErrorKind::Index, &["index 7", "axis 0"]);
        assert_error(x.take_along_axis(&x, 1).eval(), ErrorKind::Index, &["take_along_axis:", "size 3"]);
        assert_eq!(x.take([0, 2, 1], 1).sum(..).item()?, 21);
    }

    fn concat_and_stack(device) {
        let x = table(device)?;
        assert_same(&concat([&x, &(x.slice(s![..1]) * 10)], 0), &array![[1, 2, 3], [4, 5, 6], [10, 20, 30]]);
        assert_same(&concat([x.max(keep(1)), x.slice(s![.., ..0]), x.flip(1)], -1), &array![[3, 3, 2, 1], [6, 6, 5, 4]]);
        assert_same(&stack([x.min(0), x.max(0)], 1), &array![[1, 4], [2, 5], [3, 6]]);
        assert_same(&stack([x.min(..), x.max(..)], 0), &array![1, 6]);
        assert_eq!(concat([x.slice(s![..0])], 1).eval()?.shape(), [0, 3]);
        let rows = (0..300).map(|i| x.slice(s![i % 2]) * i);
        assert_same(&stack(rows, 0), &Array2::from_shape_fn([300, 3], |(i, j)| ((i % 2 * 3 + j + 1) * i) as i32));
    }

    fn roll(device) {
        let x = table(device)?;
        assert_same(&x.roll(1, 1), &array![[3, 1, 2], [6, 4, 5]]);
        assert_same(&x.roll(-7, -1), &array![[2, 3, 1], [5, 6, 4]]);
        assert_same(&x.roll(isize::MIN, 1), &array![[3, 1, 2], [6, 4, 5]]);
        assert_same(&x.roll(usize::MAX - 1, 1), &array![[2, 3, 1], [5, 6, 4]]);
        assert_same(&x.roll(1, [0, 1]), &array![[6, 4, 5], [3, 1, 2]]);
        assert_same(&x.t().roll(1, ..), &array![[6, 1], [4, 2], [5, 3]]);
        assert_eq!(x.slice(s![..0]).roll(1, 0).eval()?.shape(), [0, 3]);
    }

    fn pad_with_a_constant(device) {
        let x = table(device)?;
        assert_same(&x.pad([(1, 0), (0, 2)]), &array![[0, 0, 0, 0, 0], [1, 2, 3, 0, 0], [4, 5, 6, 0, 0]]);
        assert_same(&x.slice(s![0]).pad_with((2, 1), PadMode::Constant(9)), &array![9, 9, 1, 2, 3, 9]);
        assert_same(&x.slice(s![..0]).pad_with(1, PadMode::Constant(9)), &Array2::from_elem([2, 5], 9));
    }

    fn pad_with_elements_at_any_width(device) {
        let patterns = [
            (PadMode::Edge, ["1111111 1 1111111", "1111111 12 2222222", "1111111 123 3333333"]),
            (PadMode::Reflect, ["1111111 1 1111111", "2121212 12 1212121", "2321232 123 2123212"]),
            (PadMode::Symmetric, ["1111111 1 1111111", "2211221 12 2112211", "1123321 123 3211233"]),
            (PadMode::Wrap, ["1111111 1 1111111", "2121212 12 1212121", "3123123 123 1231231"]),
        ];
        let patterns = patterns.map(|(mode, texts)| (mode, texts.map(|text| text.replace(' ', ""))));
        for (mode, texts) in patterns {
            for (text, len) in texts.iter().zip(1..) {
                let (x, digits) = (device.arange(b'1', b'1' + len, 1)?, text.as_bytes());
                for (before, after) in thinned(thinned((0..8).flat_map(|before| (0..8).map(move |after| (before, after))))) {
                    let expected = &digits[7 - before..7 + x.size() + after];
                    assert_eq!(x.pad_with((before, after), mode).to_vec()?, expected, "{mode:?} {before} {len} {after}");
                }
            }
        }
        let corners = table(device)?.astype::<u8>().pad_with([(1, 0), (1, 1)], PadMode::Reflect);
        assert_same(&corners, &array![[5, 4, 5, 6, 5], [2, 1, 2, 3, 2], [5, 4, 5, 6, 5]]);
    }

    fn diff(device) {
        let squares = table(device)?.square();
        assert_same(&squares.diff(-1), &array![[3, 5], [9, 11]]);
        assert_same(&squares.diff(1).diff(1), &array![[2], [2]]);
        assert_same(&squares.greater(5).diff(0), &array![[true, true, false]]);
        assert_eq!(squares.diff(0).diff(0).diff(0).eval()?.shape(), [0, 3]);
    }

    fn mistakes_are_errors(device) {
        use ErrorKind::{Axis, Shape, Value};
        let x = table(device)?;
        let (one, deep) = (x.slice(s![0, 0]), device.zeros::<i32>([1; 16])?);
        let cases = [
            (x.take([0], 2), Axis, "take: axis 2"),
            (one.take([0], 0), Axis, "0 axes"),
            (x.take(&deep, 0), Shape, "17 axes"),
            (x.take(x.reshape([5]), 0), Shape, "reshape:"),
            (x.take_along_axis([0], 0), Shape, "[1] do not fit shape [2, 3]"),
            (x.take_along_axis(x.t(), 0), Shape, "[3, 2]"),
            (concat([&x, &x.t()], 0), Shape, "concat: shapes [2, 3] and [3, 2]"),
            (concat([&x, &one], 0), Shape, "[2, 3] and []"),
            (concat([&one, &one], 0), Axis, "0 axes"),
            (concat([&x; 0], 0), Value, "no arrays"),
            (concat(vec![one.broadcast_to([1 << 58]); 70], 0), Shape, "too many"),
            (stack([&x, &x.slice(s![..1])], 0), Shape, "stack: shapes [2, 3] and [1, 3]"),
            (stack([&x], 3), Axis, "axis 3"),
            (stack([&deep], 0), Shape, "17 axes"),
            (x.roll(1, 2), Axis, "roll: axis 2"),
            (x.pad([(1, 1)]), Shape, "pad: widths [(1, 1)]"),
            (x.pad(usize::MAX), Shape, "too many"),
            (x.slice(s![..0]).pad_with(1, PadMode::Edge), Value, "axis 0 is empty"),
            (one.diff(0), Axis, "diff: axis 0"),
        ];
        for (expression, kind, text) in cases {
            assert_error(expression.eval(), kind, &[text, file!()]);
        }
    }
}
