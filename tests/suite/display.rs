//! `Display`. Every expected text is what NumPy's `str` gives.

use cuarray::Element;
use cuarray::prelude::*;

fn vector<T: Element>(device: &Device, values: &[T]) -> Result<Array<T>> {
    device.array(values, [values.len()])
}

fn lines(lines: &[&str]) -> String {
    lines.join("\n")
}

tests! {
    fn integers_and_bools(device) {
        assert_eq!(vector(device, &[-5, 100, 0])?.to_string(), "[ -5 100   0]");
        assert_eq!(vector(device, &[u64::MAX, 1])?.to_string(), "[18446744073709551615                    1]");
        assert_eq!(vector(device, &[true, false])?.to_string(), "[ True False]");
        assert_eq!(device.zeros::<u8>([2, 0])?.to_string(), "[]");
    }

    fn floats(device) {
        assert_eq!(vector::<f64>(device, &[1.0, -2.5, 100.125])?.to_string(), "[  1.     -2.5   100.125]");
        assert_eq!(vector::<f64>(device, &[0.3333333333333333, -0.0])?.to_string(), "[ 0.33333333 -0.        ]");
        assert_eq!(vector::<f64>(device, &[f64::NAN, 1.0, -f64::INFINITY])?.to_string(), "[ nan   1. -inf]");
        assert_eq!(vector::<f64>(device, &[f64::NAN, f64::NAN])?.to_string(), "[nan nan]");
        assert_eq!(vector::<f64>(device, &[1e-05, 1.5])?.to_string(), "[1.0e-05 1.5e+00]");
        assert_eq!(vector::<f64>(device, &[1.0, 1001.0])?.to_string(), "[1.000e+00 1.001e+03]");
        assert_eq!(vector::<f64>(device, &[100000000.0, -1.25e100, f64::NAN])?.to_string(), "[ 1.00e+008 -1.25e+100        nan]");
        assert_eq!(vector::<f64>(device, &[0.30000000000000004, 2.0])?.to_string(), "[0.3 2. ]");
        assert_eq!(vector::<f32>(device, &[0.1, 0.7, 123.456])?.to_string(), "[1.00000e-01 7.00000e-01 1.23456e+02]");
        assert_eq!(vector::<f32>(device, &[0.1, 3.3])?.to_string(), "[0.1 3.3]");
        assert_eq!(vector::<f32>(device, &[1000000.0, 1000000.0])?.to_string(), "[1.e+06 1.e+06]");
        assert_eq!(vector(device, &[0.1, 3.3].map(f16::from_f32))?.to_string(), "[0.1 3.3]");
        assert_eq!(vector(device, &[Complex64::new(1.0, -2.5), Complex64::new(f64::NAN, 10.0)])?.to_string(), "[ 1. -2.5j nan+10.j ]");
        assert_eq!(format!("{:.2}", vector(device, &[1.0 / 3.0, 2.5])?), "[0.33 2.5 ]");
    }

    fn rank_0(device) {
        assert_eq!(device.full([], f16::from_f32(1.0 / 64.0))?.to_string(), "0.01563");
        assert_eq!(device.full([], true)?.to_string(), "True");
        assert_eq!(device.full([], -7)?.to_string(), "-7");
        assert_eq!(device.full([], 2.0)?.to_string(), "2.0");
        assert_eq!(device.full([], 1.0 / 3.0)?.to_string(), "0.3333333333333333");
        assert_eq!(device.full([], 0.1_f32)?.to_string(), "0.1");
        assert_eq!(device.full([], 1e16)?.to_string(), "1e+16");
        assert_eq!(device.full([], 1.5e-7)?.to_string(), "1.5e-07");
        assert_eq!(device.full([], Complex64::new(1.0, -0.5))?.to_string(), "(1-0.5j)");
        assert_eq!(device.full([], Complex64::new(0.0, 2.0))?.to_string(), "2j");
    }

    fn rows_wrap_and_blocks_are_spaced(device) {
        assert_eq!(device.arange(0, 8, 1)?.reshape([2, 2, 2]).to_string(), lines(&[
            "[[[0 1]",
            "  [2 3]]",
            "",
            " [[4 5]",
            "  [6 7]]]",
        ]));
        assert_eq!(device.arange(0.0, 8.0, 0.25)?.reshape([2, 16]).to_string(), lines(&[
            "[[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25",
            "  3.5  3.75]",
            " [4.   4.25 4.5  4.75 5.   5.25 5.5  5.75 6.   6.25 6.5  6.75 7.   7.25",
            "  7.5  7.75]]",
        ]));
    }

    fn large_arrays_are_summarised(device) {
        assert_eq!(device.arange(0, 1001, 1)?.to_string(), "[   0    1    2 ...  998  999 1000]");
        assert_eq!(device.arange(0, 1400, 1)?.reshape([200, 7]).t().to_string(), lines(&[
            "[[   0    7   14 ... 1379 1386 1393]",
            " [   1    8   15 ... 1380 1387 1394]",
            " [   2    9   16 ... 1381 1388 1395]",
            " ...",
            " [   4   11   18 ... 1383 1390 1397]",
            " [   5   12   19 ... 1384 1391 1398]",
            " [   6   13   20 ... 1385 1392 1399]]",
        ]));
        assert_eq!(device.arange(0, 1200, 1)?.reshape([2, 600]).to_string(), lines(&[
            "[[   0    1    2 ...  597  598  599]",
            " [ 600  601  602 ... 1197 1198 1199]]",
        ]));
    }

    fn a_summary_of_many_axes_is_short(device) {
        let x = device.arange(0, 6, 1)?;
        let text = x.broadcast_to([6; 12]).to_string();
        assert!(text.starts_with("[[[[[[[[[[[[0 ... 5]\n           ...\n"), "{}", &text[..99]);
        assert_eq!(text.matches("[0 ... 5]").count(), 1 << 11);
        assert_eq!(x.broadcast_to([6; 6]).to_string().matches("[0 1 2 3 4 5]").count(), 6_usize.pow(5));
    }

    fn only_what_is_shown_is_computed(device) {
        let endless = device.ones::<i32>([])?.broadcast_to([1 << 50]) + 1;
        assert_eq!(endless.to_string(), "[2 2 2 ... 2 2 2]");
    }

    fn a_failure_is_printed(device) {
        let text = device.ones::<i32>([2])?.take([5], 0).to_string();
        assert!(text.starts_with("<take: index 5 is out of range"), "{text}");
    }
}
