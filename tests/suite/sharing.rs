//! `CudaSlice` and DLPack. `examples/python` checks DLPack against other libraries.

use cuarray::ErrorKind;
use cuarray::cudarc::driver::{CudaContext, DevicePtr};
use cuarray::prelude::*;

use crate::support::assert_error;

tests! {
    #[gpu_only]
    fn slices_come_and_go_in_order_with_no_copy(device) {
        let ordinal = device.cuda_stream().unwrap().context().ordinal();
        let (context, len) = (CudaContext::new(ordinal).unwrap(), 1 << 24);
        for stream in [context.default_stream(), context.new_stream().unwrap()] {
            let (ones, mut slice) = (stream.clone_htod(&vec![1; len]).unwrap(), stream.alloc_zeros::<i32>(len).unwrap());
            let zeros = slice.clone();
            // Each stream is far behind the host when the other takes over.
            (0..100).for_each(|_| stream.memcpy_dtod(&zeros, &mut slice).unwrap());
            stream.memcpy_dtod(&ones, &mut slice).unwrap();
            let mut x = device.from_cuda_slice(slice, [len / 4, 4])?;
            (0..100).try_for_each(|_| x.update(|x| x + 1))?;
            let slice = x.into_cuda_slice(&stream)?;
            assert!(stream.clone_dtoh(&slice).unwrap() == vec![101; len]);
        }
    }

    #[gpu_only]
    #[alone]
    fn a_slice_takes_the_buffer_unless_it_is_shared(device) {
        let (stream, before) = (device.cuda_stream().unwrap(), device.memory_stats());
        let x = device.array(&[1_i32, 2, 3], [3])?;
        let mut copy = x.clone().into_cuda_slice(stream)?;
        stream.memset_zeros(&mut copy).unwrap();
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        let slice = x.into_cuda_slice(stream)?;
        assert_ne!(slice.device_ptr(stream).0, copy.device_ptr(stream).0);
        let x = device.from_cuda_slice(slice, [3])?;
        let after = device.memory_stats();
        assert_eq!((after.in_use, after.copies_on_write), (before.in_use, before.copies_on_write + 1));
        assert_eq!(stream.clone_dtoh(&x.slice(s![1..]).eval()?.into_cuda_slice(stream)?).unwrap(), [2, 3]);

        let empty = device.array::<i32>(&[], [0])?.into_cuda_slice(stream)?;
        assert_eq!(device.from_cuda_slice(empty, [2, 0])?.shape(), [2, 0]);
        assert_error(device.from_cuda_slice(copy.clone(), [4]), ErrorKind::Shape, &["3 elements", "[4]", file!()]);
        assert_error(Device::cpu().from_cuda_slice(copy, [3]), ErrorKind::Device, &["needs a GPU"]);
    }
}

#[cfg(feature = "dlpack")]
tests! {
    #[alone]
    fn a_tensor_keeps_its_strides_and_is_deleted_once(device) {
        let before = device.memory_stats();
        let view = device.array(&Vec::from_iter(0..4000), [40, 100])?.slice(s![1.., 3..]).t().eval()?;
        let tensor = view.into_dlpack()?;
        // SAFETY: the tensor is new, and has two strides.
        let (strides, x) = unsafe { (tensor.as_ref().dl_tensor.strides.cast::<[i64; 2]>().read(), device.from_dlpack::<i32>(tensor)?) };
        assert_eq!((strides, x.shape()), ([1, 100], &[97, 39][..]));
        let expected: Vec<_> = (1..40).flat_map(|row| (3..100).map(move |column| row * 100 + column + 1)).collect();
        assert_eq!((x.t() + 1).to_vec()?, expected);
        assert_eq!(device.memory_stats().copies_on_write, before.copies_on_write);
        drop(x);
        assert_eq!(device.memory_stats().in_use, before.in_use);
    }

    #[alone]
    fn writes_never_cross_a_tensor(device) {
        let x = device.array(&[1_i32, 2, 3], [3])?;
        let (tensor, other) = (x.clone().into_dlpack()?, x.flip(0).eval()?.into_dlpack()?);
        let copies = device.memory_stats().copies_on_write;
        // SAFETY: the tensors are new.
        let (mut y, flipped) = unsafe { (device.from_dlpack::<i32>(tensor)?, device.from_dlpack::<i32>(other)?) };
        y.set(s![0], 9)?;
        assert_eq!(device.memory_stats().copies_on_write, copies + 1);
        assert_eq!([x.to_vec()?, y.to_vec()?, flipped.to_vec()?], [[1, 2, 3], [9, 2, 3], [3, 2, 1]]);
    }

    #[alone]
    fn an_unfit_tensor_is_an_error_and_is_deleted(device) {
        let before = device.memory_stats().in_use;
        let import = |change: fn(&mut cuarray::DLManagedTensorVersioned)| {
            let mut tensor = device.array(&[1.0_f32; 4], [4])?.into_dlpack()?;
            // SAFETY: the tensor is new, and each change makes it fail before its elements are read.
            unsafe {
                change(tensor.as_mut());
                device.from_dlpack::<f32>(tensor)
            }
        };
        assert_error(import(|t| t.dl_tensor.dtype.bits = 16), ErrorKind::Value, &["f16, not f32", file!()]);
        assert_error(import(|t| t.dl_tensor.dtype.lanes = 4), ErrorKind::Value, &["lanes: 4"]);
        assert_error(import(|t| t.version.major = 2), ErrorKind::Value, &["DLPack 2"]);
        assert_error(import(|t| t.dl_tensor.device.device_type.0 = 10), ErrorKind::Device, &["not on"]);
        assert_error(import(|t| t.dl_tensor.byte_offset = 1), ErrorKind::Value, &["multiple of 4"]);
        assert_error(import(|t| t.dl_tensor.ndim = -1), ErrorKind::Shape, &["-1 axes"]);
        assert_eq!(device.memory_stats().in_use, before);
    }
}
