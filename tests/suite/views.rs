//! Slices, reshapes and the other views. Literal results are NumPy's.

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::array;

use crate::support::{assert_error, assert_same};

tests! {
    fn slices_follow_python(device) {
        let x = device.arange(0, 5, 1)?;
        let cases: [(_, &[i32]); 14] = [
            (s![1..-1], &[1, 2, 3]),
            (s![-2..], &[3, 4]),
            (s![-9..9], &[0, 1, 2, 3, 4]),
            (s![3..1], &[]),
            (s![7..], &[]),
            (s![..;2], &[0, 2, 4]),
            (s![..;-2], &[4, 2, 0]),
            (s![3..0;-1], &[3, 2, 1]),
            (s![9..-9;-3], &[4, 1]),
            (s![-9..;-1], &[]),
            (s![..=-1], &[0, 1, 2, 3, 4]),
            (s![2..=0;-1], &[2, 1, 0]),
            (s![1..usize::MAX;isize::MAX], &[1]),
            (s![..isize::MIN;isize::MIN], &[4]),
        ];
        for (items, expected) in cases {
            assert_eq!(x.slice(items).to_vec()?, expected, "{items:?}");
        }
        let cube = device.arange(0, 12, 1)?.reshape([2, 2, 3]);
        assert_same(&cube.slice(s![1.., ..;-1, NewAxis, -1]), &array![[[11], [8]]]);
    }

    fn views_of_an_array_run_nothing(device) {
        let x = device.zeros::<f32>([4, 6])?;
        let view = x.slice(s![1.., ..;2]).t().flip(0).expand_dims(1).broadcast_to([2, 3, 5, 3]).permute_dims([3, 0, 2, 1]);
        assert_eq!((view.shape()?, view.explain()?.kernels()), (&[3, 2, 5, 3][..], 0));
        assert_eq!(x.slice(s![.., ..;2]).reshape([-1]).explain()?.kernels(), 0);
        assert_eq!(x.t().reshape([2, 3, 2, 2]).explain()?.kernels(), 0);
        assert_eq!(x.t().reshape([-1]).explain()?.kernels(), 1);
    }

    fn reshape_infers_one_extent(device) {
        let (x, n) = (device.arange(0, 6, 1)?, 2_usize);
        assert_same(&x.reshape((n, -1)), &array![[0, 1, 2], [3, 4, 5]]);
        assert_same(&x.reshape([n, 3]).t().reshape([-1]), &array![0, 3, 1, 4, 2, 5]);
        assert_eq!((x.reshape([n, 3]).reshape(-1).shape()?, x.reshape(n * 3).shape()?), (&[6][..], &[6][..]));
        assert_eq!(x.reshape([-1, 1, 3]).shape()?, [2, 1, 3]);
        assert_eq!(x.slice(s![..0]).reshape((n, -1)).shape()?, [2, 0]);
        assert_eq!(x.slice(s![4..5]).reshape(()).shape()?, [0; 0]);
        assert_same(&x.slice(s![4]).reshape([1, -1]), &array![[4]]);
    }

    fn squeeze_and_expand_dims(device) {
        let (x, axis) = (device.zeros::<u8>([1, 3, 1, 0])?, 2_usize);
        assert_eq!(x.squeeze(..).shape()?, [3, 0]);
        assert_eq!(x.squeeze(axis).shape()?, [1, 3, 0]);
        let axes = vec![0, axis];
        assert_eq!((x.squeeze(&axes).shape()?, x.sum(keep(&axes)).ndim()?), (&[3, 0][..], 4));
        assert_eq!(x.squeeze([0, -2]).expand_dims(axis).expand_dims(-3).shape()?, [3, 1, 0, 1]);
    }

    fn views_of_rank_0_and_of_nothing(device) {
        let one = device.full([], 5)?;
        assert_eq!(one.t().flip(..).squeeze(..).slice(s![]).roll(1, ..).pad(1).item()?, 5);
        assert_same(&one.broadcast_to([2]), &array![5, 5]);
        let none = device.zeros::<i32>([0, 3])?;
        let view = none.flip(..).slice(s![.., 2]).reshape([5, 0]).t() + 1;
        assert_eq!((view.eval()?.shape(), view.sum(0).to_vec()?), (&[0, 5][..], vec![0; 5]));
        assert_eq!(none.t().slice(s![-1]).to_vec()?, []);
    }

    fn views_of_nothing_never_overflow(device) {
        let shape = [0, 1 << 58];
        let none = device.zeros::<Complex64>(shape)?.t().t();
        let view = (0..100).fold(none, |view, _| view.slice(s![.., -1..]).reshape(shape));
        assert_eq!(view.to_vec()?, []);
    }

    fn mistakes_name_the_op_the_values_and_the_line(device) {
        use ErrorKind::{Axis, Index, Shape, Value};
        let x = device.zeros::<f32>([2, 3])?;
        let (mistake, line) = (x.reshape([4, -1]), line!());
        let place = format!("{}:{line}:", file!());
        assert_error((mistake + 1.0).sum(0).eval(), Shape, &["reshape:", "[2, 3]", "[4, -1]", &place]);
        let cases = [
            (x.reshape([7]), Shape, "to [7]"),
            (x.reshape([-1, -1]), Shape, "one extent of -1"),
            (x.reshape([isize::MIN]), Shape, "negative"),
            (x.slice(s![..0]).reshape([0, -1]), Shape, "[0, -1]"),
            (x.reshape([usize::MAX, usize::MAX]), Shape, "too many"),
            (x.slice(s![0, 0]).reshape([1; 17]), Shape, "17 axes"),
            ((0..15).fold(x.t(), |x, _| x.expand_dims(0)), Shape, "17 axes"),
            (x.slice([cuarray::SliceItem::NewAxis; 15]), Shape, "17 axes"),
            (x.slice(s![2]), Index, "index 2 is out of range for axis 0 of size 2"),
            (x.slice(s![0, -4]), Index, "index -4"),
            (x.slice(s![0, 0, 0]), Index, "3 indices"),
            (x.slice(s![..;0]), Value, "step"),
            (x.squeeze(1), Shape, "axis 1 of shape [2, 3]"),
            (x.expand_dims(3), Axis, "axis 3"),
            (x.expand_dims(isize::MIN), Axis, "out of range"),
            (x.flip(usize::MAX), Axis, "out of range"),
            (x.permute_dims([0]), Axis, "permutation"),
            (x.permute_dims([1, -1]), Axis, "twice"),
            (x.broadcast_to([3, 3]), Shape, "[2, 3] does not broadcast to [3, 3]"),
            (x.broadcast_to([1 << 62, 2, 3]), Shape, "too many"),
            (x.slice(s![0, 0]).broadcast_to([1 << 40, 1]) + x.slice(s![0, 0]).broadcast_to([1 << 40]), Shape, "too many"),
        ];
        for (expression, kind, text) in cases {
            assert_error(expression.eval(), kind, &[text, file!()]);
        }
        assert_error(x.item(), Shape, &["item:", "[2, 3]"]);
    }
}
