//! Matrix products, against sums in double precision.

use cuarray::prelude::*;
use cuarray::{ErrorKind, Number};
use ndarray::{ArrayD, ArrayViewD, Axis, Dimension, IxDyn};

use crate::harness::thinned;
use crate::support::{assert_agrees, assert_error, assert_same, download, on_threads, random, upload};

/// NumPy's rules, an element at a time.
fn reference<T: ndarray::LinalgScalar>(mut a: ArrayViewD<T>, mut b: ArrayViewD<T>) -> ArrayD<T> {
    let (is_row, is_column) = (a.ndim() == 1, b.ndim() == 1);
    if is_column {
        b.insert_axis_inplace(Axis(1));
    }
    let rank = a.ndim().max(b.ndim());
    (a.ndim()..rank).for_each(|_| a.insert_axis_inplace(Axis(0)));
    (b.ndim()..rank).for_each(|_| b.insert_axis_inplace(Axis(0)));
    let (rows, columns) = (rank - 2, rank - 1);
    let extent = |axis| {
        if axis == columns || (axis < rows && a.shape()[axis] == 1) {
            b.shape()[axis]
        } else {
            a.shape()[axis]
        }
    };
    let mut c = ArrayD::from_shape_fn((0..rank).map(extent).collect::<Vec<_>>(), |at| {
        let element = |x: &ArrayViewD<T>, axis: usize, k: usize| {
            let index = |i: usize| if i == axis { k } else { at[i] % x.shape()[i] };
            x[IxDyn(&(0..rank).map(index).collect::<Vec<_>>())]
        };
        (0..a.shape()[columns]).fold(T::zero(), |sum, k| sum + element(&a, columns, k) * element(&b, rows, k))
    });
    if is_column {
        c = c.remove_axis(Axis(columns));
    }
    if is_row { c.remove_axis(Axis(rows)) } else { c }
}

/// Small whole numbers, whose products are exact in any order.
fn whole<T: Number>(device: &Device, shape: &[usize]) -> Result<Array<T>> {
    let seed = IxDyn(shape).size() as u64;
    upload(device, &random::<i8>(seed, shape, -4.0, 4.0).mapv(|x| T::from_f64(x.into())))
}

#[track_caller]
fn check<T: Number + ndarray::LinalgScalar>(a: &Expr<T>, b: &Expr<T>) -> Result<()> {
    let expected = reference(download(a)?.view(), download(b)?.view());
    // The third evaluation runs a kept plan.
    (0..3).for_each(|_| assert_same(&a.matmul(b), &expected));
    Ok(())
}

tests! {
    fn a_reduction_of_a_product(device) {
        let (a, b) = (whole::<f32>(device, &[70, 9])?, whole::<f32>(device, &[9, 80])?);
        let expected = reference(download(&a)?.view(), download(&b)?.view()).sum_axis(Axis(1));
        assert_same(&a.matmul(&b).sum(1), &expected);
    }

    fn shapes_follow_numpy(device) {
        let shapes: [(&[usize], &[usize]); 17] = [
            (&[5, 7], &[7, 3]), (&[7], &[7, 3]), (&[5, 7], &[7]), (&[7], &[7]), (&[5, 1], &[1, 3]), (&[1, 1], &[1, 3]),
            (&[4, 5, 7], &[7, 3]), (&[5, 7], &[4, 7, 3]), (&[2, 4, 5, 7], &[2, 4, 7, 3]), (&[2, 1, 5, 7], &[4, 7, 3]),
            (&[7], &[4, 7, 3]), (&[4, 5, 7], &[7]), (&[2, 4, 1, 7], &[7, 3]), (&[300, 2], &[2, 260]),
            (&[5, 0], &[0, 3]), (&[0, 7], &[7, 3]), (&[0, 5, 7], &[7, 3]),
        ];
        for (a, b) in shapes {
            check::<f32>(&whole(device, a)?.into(), &whole(device, b)?.into())?;
        }
    }

    fn many_tiny_products(device) {
        check::<f32>(&whole(device, &[7301, 3, 3])?.into(), &whole(device, &[7301, 3, 3])?.into())?;
        check::<f32>(&whole(device, &[33_001, 3])?.into(), &whole(device, &[3, 2])?.into())?;
    }

    fn the_highest_rank_multiplies(device) {
        let (a, b) = (whole::<f32>(device, &[2, 3, 4])?, whole::<f32>(device, &[4, 5])?);
        let shape = |last: [usize; 2]| [&[2][..], &[1; 13], &last].concat();
        let expected = reference(download(&a)?.view(), download(&b)?.view()).into_shape_clone(shape([3, 5])).unwrap();
        assert_same(&a.reshape(&shape([3, 4])[..]).matmul(&b), &expected);
    }

    fn vectors_and_tiny_factors(device) {
        let shapes: [(&[usize], &[usize]); 9] = [
            (&[3, 4133], &[4133]), (&[2, 5, 16], &[2, 16, 1]), (&[263], &[263, 17]), (&[2, 1, 3], &[2, 3, 2051]),
            (&[70, 3], &[3, 4]), (&[9, 3, 3], &[9, 3, 3]), (&[2, 1, 2, 4], &[5, 4, 2]), (&[3, 1], &[6, 1, 2]), (&[6, 2], &[2]),
        ];
        for (a, b) in shapes {
            check::<f32>(&whole(device, a)?.into(), &whole(device, b)?.into())?;
        }
        let x = whole::<f64>(device, &[37, 41])?;
        for (a, b) in [(x.t(), x.slice(s![.., 2])), (x.slice(s![1]), x.t()), (x.slice(s![.., 3..6]), x.slice(s![..2, ..3]).t())] {
            check(&a, &b)?;
        }
    }

    fn threads_do_not_change_a_product(device) {
        for (a, b) in [([270, 300], [300, 261]), ([1, 500], [500, 2500]), ([2500, 500], [500, 1])] {
            let [a, b] = [a, b].map(|shape| upload(device, &random::<f32>(1, &shape, -1.0, 1.0)));
            let product = a?.matmul(b?);
            let on = |threads| on_threads(threads, || product.to_vec());
            assert!(on(1)? == on(3)?, "of shape {:?}", product.shape());
        }
    }

    fn any_view_or_expression_is_a_factor(device) {
        let (x, cube) = (whole::<f64>(device, &[12, 12])?, whole::<f64>(device, &[6, 6, 6])?);
        let factors = [
            x.slice(s![1..7, 3..9]), x.slice(s![..6, 5..11]).t(), x.slice(s![..;2, ..6]), x.slice(s![..;2, ..;-2]),
            x.slice(s![0, ..6]).broadcast_to([6, 6]), x.slice(s![..6, 1]), cube.slice(s![0]) + 1.0,
            cube.permute_dims([1, 0, 2]), cube.permute_dims([1, 2, 0]), cube.flip(0),
        ];
        for a in thinned(&factors) {
            factors.iter().try_for_each(|b| check(a, b))?;
        }
        for view in &factors[..3] {
            let plan = view.matmul(view.t()).explain()?;
            assert_eq!((plan.kernels(), plan.temporary_bytes()), (1, 0), "{plan}");
        }
    }

    fn every_kind_of_number_multiplies(device) {
        macro_rules! each {
            ($($type:ty)*) => { $(check::<$type>(&whole(device, &[2, 9, 16])?.into(), &whole(device, &[16, 5])?.into())?;)* };
        }
        each!(f16 bf16 i32);
        let z = random::<i8>(1, &[5, 6], -9.0, 9.0).mapv(|x| Complex64::new(x.into(), (x % 4).into()));
        let (double, single) = (upload(device, &z)?, upload(device, &z.mapv(|z| Complex32::new(z.re as f32, z.im as f32)))?);
        check(&double, &double.t())?;
        check(&single.t(), &single)?;
        let bytes = device.array(&[200_u8, 100], [2])?;
        assert_eq!(bytes.matmul(&bytes).item()?, (50_000 % 256) as u8);
    }

    fn single_precision_is_not_cut_to_tf32(device) {
        let size = if device.is_cuda() { 128 } else { 48 };
        let (a, b) = (random::<f32>(1, &[size, size], 0.0, 1.0), random::<f32>(2, &[size, size], 0.0, 1.0));
        let [left, right] = [&a, &b].map(|x| x.mapv(f64::from).into_dimensionality::<ndarray::Ix2>().unwrap());
        let product = upload(device, &a)?.matmul(upload(device, &b)?);
        assert_agrees(&product, &left.dot(&right), |found, wanted| (f64::from(found) / wanted - 1.0).abs() < 2e-6);
    }

    fn products_compose_with_other_work(device) {
        let (mut a, b) = (whole::<f32>(device, &[6, 6])?, whole::<f32>(device, &[6, 6])?.abs().eval()?);
        let (left, right) = (download(&a)?, download(&b)?);
        let (ab, aa) = (reference(left.view(), right.view()), reference(left.view(), left.view()));
        let (first, second) = eval((a.matmul(&b), a.matmul(&a)))?;
        assert_same(&first, &ab);
        assert_same(&second, &aa);
        assert_eq!(cuarray::explain((a.matmul(&b), a.matmul(&a)))?.kernels(), 2);
        assert_same(&(a.matmul(&a).matmul(&b) + 1.0), &(reference(aa.view(), right.view()) + 1.0));
        a.update(|a| a.matmul(&b))?;
        assert_same(&a, &ab);
    }

    fn shapes_that_do_not_align_are_errors(device) {
        let product = |a: &[usize], b: &[usize]| whole::<f32>(device, a)?.matmul(whole::<f32>(device, b)?).eval();
        assert_error(product(&[2, 3], &[4, 2]), ErrorKind::Shape, &["matmul", "[2, 3]", "[4, 2]", file!()]);
        assert_error(product(&[2, 1], &[4, 2]), ErrorKind::Shape, &["1 is not 4"]);
        assert_error(product(&[], &[4]), ErrorKind::Shape, &["must both have an axis"]);
        assert_error(product(&[2, 3, 3], &[4, 3, 3]), ErrorKind::Shape, &["leading axes"]);
    }
}
