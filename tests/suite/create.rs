//! Making arrays, and moving them between devices and to `ndarray`. Literal results are NumPy's.

use cuarray::prelude::*;
use cuarray::{ErrorKind, GridIndexing, meshgrid, meshgrid_with};
use ndarray::{Array2, array};

use crate::support::{assert_error, assert_same};

tests! {
    fn filled_arrays_and_their_like_twins(device) {
        let x = device.full([2, 3], 7_i16)?;
        assert_same(&x, &Array2::from_elem([2, 3], 7));
        assert_same(&*device.zeros_like(x.t())?, &Array2::zeros([3, 2]));
        assert_same(&*device.ones_like(&x)?, &Array2::ones([2, 3]));
        assert_eq!(device.full_like(x.max(..), -4)?.item()?, -4);
        assert_eq!(device.ones::<Complex32>([])?.item()?, Complex32::ONE);
        assert_eq!(device.zeros::<bool>([4, 0])?.to_vec()?, []);
        assert_eq!((x.ndim(), x.size(), x.device()), (2, 6, device));
    }

    fn arange_of_integers_is_exact_at_the_limits(device) {
        assert_eq!(device.arange(2, 11, 3)?.to_vec()?, [2, 5, 8]);
        assert_eq!(device.arange(5, -1, -2)?.to_vec()?, [5, 3, 1]);
        assert_eq!(device.arange(5, 5, 1)?.shape(), [0]);
        assert_eq!(device.arange(5, 9, -1)?.shape(), [0]);
        assert_eq!(device.arange(i8::MIN, i8::MAX, 1)?.to_vec()?, (i8::MIN..i8::MAX).collect::<Vec<_>>());
        assert_eq!(device.arange(i64::MIN, i64::MAX, i64::MAX)?.to_vec()?, [i64::MIN, -1, i64::MAX - 1]);
        assert_eq!(device.arange(u64::MAX - 2, u64::MAX, 1)?.to_vec()?, [u64::MAX - 2, u64::MAX - 1]);
    }

    fn arange_of_floats_rounds_as_numpy_does(device) {
        assert_eq!(device.arange(1.0, 1.3, 0.1)?.to_vec()?, [1.0, 1.1, 1.2000000000000002, 1.3000000000000003]);
        assert_eq!(device.arange(0.0_f32, 0.3, 0.1)?.to_vec()?, [0.0, 0.1, 0.2]);
        assert_eq!(device.arange(1.0, 0.0, -0.25)?.to_vec()?, [1.0, 0.75, 0.5, 0.25]);
        assert_eq!(device.arange(1.0, 2.0, f64::INFINITY)?.to_vec()?, [1.0]);
        let halves = device.arange(f16::ZERO, f16::from_f32(4000.0), f16::ONE)?;
        assert_eq!(halves.slice(s![-3]).item()?, f16::from_f32(3997.0));
    }

    fn linspace_hits_both_ends(device) {
        let x = device.linspace(0.1, 0.7, 4)?;
        assert_eq!(x.to_vec()?, [0.1, 0.3, 0.5, 0.7]);
        assert_eq!(device.linspace(0.0, 1.0, 50)?.slice(s![-1]).item()?, 1.0);
        assert_eq!(device.linspace(3.0, 9.0, 1)?.to_vec()?, [3.0]);
        assert_eq!(device.linspace(3.0, 9.0, 0)?.shape(), [0]);
        assert_eq!(device.linspace(-f32::MAX, f32::MAX, 3)?.to_vec()?, [-f32::MAX, 0.0, f32::MAX]);
        let z = device.linspace(Complex32::ZERO, Complex32::new(2.0, -1.0), 3)?;
        assert_eq!(z.slice(s![1]).item()?, Complex32::new(1.0, -0.5));
    }

    fn eye(device) {
        for n in [0, 1, 3, 65] {
            assert_same(&*device.eye::<f32>(n)?, &Array2::eye(n));
        }
    }

    fn meshgrid_makes_views(device) {
        let (a, b, c) = (device.arange(0, 3, 1)?, device.arange(7, 9, 1)?, device.zeros([4])?);
        let [x, y] = meshgrid([&a, &b]);
        assert_eq!(x.explain()?.kernels(), 0);
        assert_same(&x, &array![[0, 1, 2], [0, 1, 2]]);
        assert_same(&y, &array![[7, 7, 7], [8, 8, 8]]);
        let [i, _] = meshgrid_with([&a, &b], GridIndexing::Ij);
        assert_same(&i, &array![[0, 0], [1, 1], [2, 2]]);
        assert_eq!(meshgrid([&a, &b, &c])[2].shape()?, [2, 3, 4]);
        assert_eq!(meshgrid([&a])[0].shape()?, [3]);
    }

    fn bad_arguments_are_errors(device) {
        assert_error(device.array(&[1, 2, 3], [2, 2]), ErrorKind::Shape, &["array:", "3 elements", "[2, 2]"]);
        assert_error(device.zeros::<u8>([1; 17]), ErrorKind::Shape, &["zeros:", "17 axes", file!()]);
        assert_error(device.ones::<u8>([usize::MAX, 2]), ErrorKind::Shape, &["ones:", "too many"]);
        assert_error(device.ones::<u8>([0, 1 << 40, 1 << 40]), ErrorKind::Shape, &["too many"]);
        assert_error(device.eye::<u8>(1 << 32), ErrorKind::Shape, &["eye:", "too many"]);
        assert_error(device.linspace(0.0, 1.0, usize::MAX), ErrorKind::Shape, &["linspace:"]);
        assert_error(device.arange(0, 1, 0), ErrorKind::Value, &["arange:", "step is 0", file!()]);
        assert_error(device.arange(0.0, f64::NAN, 1.0), ErrorKind::Value, &["NaN"]);
        assert_error(device.arange(0.0, 1e300, 1.0), ErrorKind::Shape, &["too many"]);
        assert_error(device.arange(0, u64::MAX, 1), ErrorKind::Shape, &["too many"]);
    }

    fn to_device_takes_views_both_ways(device) {
        let x = Device::cpu().array(&[1, 2, 3, 4, 5, 6], [2, 3])?;
        let there = x.t().to_device(device)?;
        assert_eq!(there.device(), device);
        assert_same(&there, &array![[1, 4], [2, 5], [3, 6]]);
        assert_same(&*there.slice(s![1..]).to_device(&Device::cpu())?, &array![[2, 5], [3, 6]]);
        assert_eq!(x.slice(s![2..]).to_device(device)?.to_device(&Device::cpu())?.shape(), [0, 3]);
    }

    #[gpu_only]
    fn devices_do_not_mix(device) {
        let (mut here, there) = (device.ones::<i32>([2])?, Device::cpu().ones::<i32>([2])?);
        let results = [
            (&here + &there).eval().map(drop),
            here.take(&there, 0).eval().map(drop),
            concat([&here, &there], 0).eval().map(drop),
            eval((&here, &there)).map(drop),
            here.set(s![..], &there),
            here.put(&there, 1, 0),
            here.add_at([0, 1], &there, 0),
        ];
        for result in results {
            assert_error(result, ErrorKind::Device, &["cuda:", "cpu", file!()]);
        }
    }
}

#[cfg(feature = "ndarray")]
tests! {
    fn ndarrays_of_any_layout_round_trip(device) {
        let host = crate::support::random::<i32>(1, &[4, 3, 5], -99.0, 99.0);
        let row = host.slice(ndarray::s![1, .., ..;-2]);
        let views = [
            host.view(),
            host.t(),
            host.slice(ndarray::s![..;-1, .., ..;-1]).permuted_axes([1, 2, 0]).into_dyn(),
            host.slice(ndarray::s![1.., ..;2, 1..4]).into_dyn(),
            host.slice(ndarray::s![.., 3.., ..]).into_dyn(),
            host.slice(ndarray::s![1, 2, 3]).into_dyn(),
            row.broadcast([2, 3, 3]).unwrap().into_dyn(),
        ];
        for view in views {
            assert_eq!(device.from_ndarray(&view)?.to_ndarray()?, view, "strides {:?}", view.strides());
        }
        assert_error(device.from_ndarray(&ndarray::ArrayD::<u8>::zeros(vec![1; 17])), ErrorKind::Shape, &["17"]);
    }
}
