//! The inputs of one size.

use std::ops::Deref;

use cuarray::Element;
use cuarray::prelude::*;
use ndarray::Array2;

/// The features of a point.
pub const FEATURES: usize = 23;

/// The side of a labelled square.
const SQUARE: i32 = 19;

/// A matrix on the device, and on the host unless that is empty.
pub struct Both<T> {
    pub array: Array<T>,
    pub host: Array2<T>,
}

impl<T> Both<T> {
    pub fn values(&self) -> &[T] {
        self.host.as_slice().expect("it is row-major")
    }
}

impl<T: Element> Both<T> {
    fn new(values: impl Into<Expr<T>>, on_host: bool) -> Result<Self> {
        let array = values.into().eval()?;
        let (shape, values) =
            if on_host { ((array.shape()[0], array.shape()[1]), array.to_vec()?) } else { ((0, 0), vec![]) };
        Ok(Self { host: Array2::from_shape_vec(shape, values).expect("the sizes agree"), array })
    }

    pub fn flat(&self) -> Expr<T> {
        self.array.reshape([self.array.size()])
    }
}

impl<T> Deref for Both<T> {
    type Target = Array<T>;

    fn deref(&self) -> &Array<T> {
        &self.array
    }
}

pub struct Data {
    pub device: Device,
    pub on_host: bool,
    pub shape: [usize; 2],
    pub size: usize,
    /// Uniform in `0.05..0.95`, as are the other floats and the parts of the complex numbers.
    pub x: Both<f32>,
    pub y: Both<f32>,
    /// `x`, with a NaN in one place of twenty.
    pub nans: Both<f32>,
    /// Within 0.0005 of 1, for products.
    pub factors: Both<f32>,
    /// `x`, sorted as a whole.
    pub sorted: Both<f32>,
    pub f64: [Both<f64>; 2],
    pub f16: [Both<f16>; 2],
    pub c32: [Both<Complex32>; 2],
    /// In `0..1000`, and in `1..8`.
    pub i32: [Both<i32>; 2],
    pub u8: [Both<u8>; 2],
    /// True in half the places.
    pub mask: Both<bool>,
    /// In `0..size`.
    pub positions: Both<i64>,
    /// Under the shorter extent.
    pub indices: Both<i64>,
    /// Squares, numbered from 1 to `regions`.
    pub labels: Both<i32>,
    pub regions: usize,
    /// Half as many as the rows, and as the columns.
    pub points: [Both<f32>; 2],
    pub bits: [Both<f32>; 2],
}

impl Data {
    pub fn new(device: &Device, shape: [usize; 2], on_host: bool) -> Result<Self> {
        macro_rules! pair {
            ($values:expr, |$value:pat_param| $make:expr) => {{
                let [a, b] = $values.each_ref().map(|$value| Both::new($make, on_host));
                [a?, b?]
            }};
        }
        let ([rows, columns], size, mut rng) = (shape, shape[0] * shape[1], device.rng(7));
        let mut uniform = |shape| (rng.uniform::<f32>(shape)? * 0.9 + 0.05).eval();
        let floats = [uniform(shape)?, uniform(shape)?];
        let points = [uniform([rows / 2, FEATURES])?, uniform([columns / 2, FEATURES])?];
        let integers = [rng.integers(0..1000, shape)?, rng.integers(1..8, shape)?];
        let [x, y] = &floats;
        let squares = |len| device.arange(0, len as i32, 1).map(|i| i / SQUARE);
        let [down, across] = shape.map(|len| len.div_ceil(SQUARE as usize));
        let labels = squares(rows)?.expand_dims(1) * across as i32 + squares(columns)? + 1;
        let complex = |re: &Array<f32>, im: &Array<f32>| {
            re.astype::<Complex32>() + im.astype::<Complex32>() * Complex32::I
        };
        Ok(Self {
            device: device.clone(),
            on_host,
            shape,
            size,
            x: Both::new(x.clone(), on_host)?,
            y: Both::new(y.clone(), on_host)?,
            nans: Both::new(where_(y.less(0.095), f32::NAN, x), on_host)?,
            factors: Both::new((x * 0.001 + 0.9995).eval()?, on_host)?,
            sorted: Both::new(x.reshape([size]).sort(0).reshape(shape), on_host)?,
            f64: pair!(floats, |x| x.astype()),
            f16: pair!(floats, |x| x.astype()),
            c32: pair!([(x, y), (y, x)], |(re, im)| complex(re, im)),
            i32: pair!(integers, |i| i.clone()),
            u8: pair!(integers, |i| i.astype()),
            mask: Both::new(y.less(0.5), on_host)?,
            positions: Both::new(rng.integers(0..size as i64, shape)?, on_host)?,
            indices: Both::new(rng.integers(0..rows.min(columns) as i64, shape)?, on_host)?,
            labels: Both::new(labels, on_host)?,
            regions: down * across,
            bits: pair!(points, |points| points.less(0.5).astype()),
            points: pair!(points, |points| points.clone()),
        })
    }
}
