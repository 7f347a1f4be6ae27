//! Random expressions and writes over random views, against the same steps in `ndarray`.
//!
//! Values are whole numbers below `MODULUS`, so every type computes them exactly. `CUARRAY_TEST_SEEDS` sets how many
//! programs each test tries.

use std::ops::Range;

use cuarray::prelude::*;
use cuarray::{Operand, SliceItem};
use ndarray::{ArrayD, Axis, Dimension, Slice};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::placement::{Placement, Whole, assert_holds, reductions};
use crate::support::{rng, upload};

const MODULUS: i64 = 101;
const EXTENTS: [usize; 13] = [1, 1, 2, 2, 3, 3, 4, 5, 8, 33, 65, 257, 1025];
const MAX_SIZE: usize = 6_000;

/// An expression, and what it should come to.
#[derive(Clone)]
struct Value<T> {
    expr: Expr<T>,
    host: ArrayD<i64>,
}

/// A step's description and result, or `None` if it does not apply to its input.
type Step<T> = Result<Option<(String, Expr<T>, ArrayD<i64>)>>;

struct Program<'d, T> {
    device: &'d Device,
    rng: StdRng,
    values: Vec<Value<T>>,
    /// A line for each value.
    text: String,
}

fn add<T: Whole>(a: &Expr<T>, b: &Expr<T>) -> Expr<T> {
    let (sum, modulus) = (a + b, T::lift(MODULUS));
    where_(sum.less(modulus), &sum, &sum - modulus)
}

fn wrap<T: Whole>(whole: Expr<i64>) -> Expr<T> {
    (whole % MODULUS).astype::<T>() * T::lift(1)
}

fn broadcast_size(a: &[usize], b: &[usize]) -> Option<usize> {
    let extent = |shape: &[usize], i| shape.iter().rev().nth(i).copied().unwrap_or(1);
    let merge = |(a, b)| if a == b || b == 1 { Some(a) } else { (a == 1).then_some(b) };
    (0..a.len().max(b.len())).map(|i| merge((extent(a, i), extent(b, i)))).product()
}

impl<'d, T: Whole> Program<'d, T> {
    fn new(device: &'d Device, seed: u64) -> Self {
        let rng = rng(seed * 32 + size_of::<T>() as u64);
        Self { device, rng, values: Vec::new(), text: format!("seed {seed} on {}\n", T::DTYPE) }
    }

    fn push(&mut self, text: &str, expr: Expr<T>, host: ArrayD<i64>) -> usize {
        self.text += &format!("v{}: {:?} = {text}\n", self.values.len(), host.shape());
        self.values.push(Value { expr, host });
        self.values.len() - 1
    }

    /// An extent of at most `room`, and now and then 0.
    fn extent(&mut self, room: usize) -> usize {
        let fitting = EXTENTS.partition_point(|&extent| extent <= room.max(1));
        if self.rng.random_ratio(1, 60) { 0 } else { EXTENTS[self.rng.random_range(0..fitting)] }
    }

    fn shape(&mut self, rank: usize, room: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        for _ in 0..rank {
            shape.push(self.extent(room / shape.iter().product::<usize>().max(1)));
        }
        shape.shuffle(&mut self.rng);
        shape
    }

    fn leaf(&mut self, shape: &[usize]) -> Result<usize> {
        let placement = *Placement::all(self.rng.random_range(0..30)).choose(&mut self.rng).unwrap();
        let (x, host) = placement.place(self.device, shape, || self.rng.random_range(0..MODULUS))?;
        Ok(self.push(&format!("{placement:?}"), x.into(), host))
    }

    /// An earlier value whose shape `fits`, or a new one of `shape`.
    fn partner(&mut self, shape: &[usize], fits: impl Fn(&[usize]) -> bool) -> Result<usize> {
        let earlier: Vec<_> = (0..self.values.len()).filter(|&i| fits(self.values[i].host.shape())).collect();
        match earlier.choose(&mut self.rng) {
            Some(&index) if self.rng.random_ratio(2, 3) => Ok(index),
            _ => self.leaf(shape),
        }
    }

    /// `len` evenly spaced positions below `extent`, in either direction.
    fn range(&mut self, extent: usize, len: usize) -> (SliceItem, Slice) {
        if len == 0 {
            return (SliceItem::from(0..0), Slice::from(0..0));
        }
        let step = self.rng.random_range(1..=((extent - 1) / (len - 1).max(1)).clamp(1, 3));
        let first = self.rng.random_range(0..extent - (len - 1) * step);
        let last = first + (len - 1) * step;
        let (from, to, step) = if self.rng.random_ratio(1, 4) {
            (last, first, -(step as isize))
        } else {
            (first, last, step as isize)
        };
        (SliceItem::stepped(from..=to, step), Slice::from(first..=last).step_by(step))
    }

    fn window(&mut self, from: &[usize], to: &[usize]) -> (Vec<SliceItem>, Vec<Slice>) {
        from.iter().zip(to).map(|(&extent, &len)| self.range(extent, len)).unzip()
    }

    fn smaller(&mut self, shape: &[usize]) -> Vec<usize> {
        let shrink =
            |&n: &usize| *[n, n, n.saturating_sub(1), n.div_ceil(2), n.min(1)].choose(&mut self.rng).unwrap();
        shape.iter().map(shrink).collect()
    }

    fn indices(&mut self, shape: &[usize], extent: usize) -> Result<(Array<i32>, ArrayD<usize>)> {
        let extent = extent as i32;
        let host = ArrayD::from_shape_simple_fn(shape, || self.rng.random_range(-extent..extent));
        Ok((upload(self.device, &host)?, host.mapv(|index| index.rem_euclid(extent) as usize)))
    }

    fn elementwise(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let mut shape = host.shape()[self.rng.random_range(0..=host.ndim()) / 2..].to_vec();
        if let Some(axis) = self.axis(shape.len()) {
            shape[axis] = if shape[axis] == 1 { self.extent(MAX_SIZE / host.len().max(1)) } else { 1 };
        }
        let other =
            self.partner(&shape, |shape| broadcast_size(shape, host.shape()).is_some_and(|n| n <= MAX_SIZE))?;
        let (b, host_b) = (&self.values[other].expr, &self.values[other].host);
        Ok(Some(match self.rng.random_range(0..4) {
            0 => {
                ("complement".into(), T::lift(MODULUS - 1).into_expr() - expr, host.mapv(|a| MODULUS - 1 - a))
            }
            1 => (format!("maximum(v{other})"), expr.maximum(b), host + &(host_b - host).mapv(|d| d.max(0))),
            _ => (format!("add(v{other})"), add(expr, b), (host + host_b) % MODULUS),
        }))
    }

    fn axis(&mut self, rank: usize) -> Option<usize> {
        (rank > 0).then(|| self.rng.random_range(0..rank))
    }

    fn slice(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let lens = self.smaller(host.shape());
        let (mut items, slices) = self.window(host.shape(), &lens);
        let mut host = host.slice_each_axis(|axis| slices[axis.axis.0]).to_owned();
        if let Some(axis) = lens.iter().position(|&len| len == 1) {
            items[axis] = SliceItem::Index(slices[axis].start);
            host.index_axis_inplace(Axis(axis), 0);
        }
        Ok(Some((format!("slice({slices:?})"), expr.slice(items), host)))
    }

    fn permute(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let mut order: Vec<_> = (0..host.ndim()).collect();
        order.shuffle(&mut self.rng);
        Ok(Some((
            format!("permute_dims({order:?})"),
            expr.permute_dims(&*order),
            host.clone().permuted_axes(order),
        )))
    }

    fn reshape(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let (mut shape, mut left) = (Vec::new(), host.len());
        for _ in 0..self.rng.random_range(0..4) {
            let divisors: Vec<_> = (1..=left.max(1)).filter(|divisor| left % divisor == 0).collect();
            shape.push(*divisors.choose(&mut self.rng).unwrap());
            left /= shape[shape.len() - 1];
        }
        shape.push(left);
        Ok(Some(("reshape".into(), expr.reshape(&shape), host.to_shape(shape).unwrap().to_owned())))
    }

    fn broadcast(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let (axis, mut shape) = (self.rng.random_range(0..=host.ndim()), host.shape().to_vec());
        shape.insert(axis, self.extent(MAX_SIZE / host.len().max(1)));
        let host = host.view().insert_axis(Axis(axis)).broadcast(&*shape).unwrap().to_owned();
        Ok(Some((format!("broadcast along {axis}"), expr.expand_dims(axis).broadcast_to(shape), host)))
    }

    fn take(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let Some(axis) = self.axis(host.ndim()).filter(|_| !host.is_empty()) else { return Ok(None) };
        let (extent, rank) = (host.shape()[axis], self.rng.random_range(0..3));
        let picks = self.shape(rank, MAX_SIZE * extent / host.len());
        let (indices, host_indices) = self.indices(&picks, extent)?;
        let shape = [&host.shape()[..axis], &picks, &host.shape()[axis + 1..]].concat();
        let flat: Vec<_> = host_indices.into_iter().collect();
        let host = host.select(Axis(axis), &flat).to_shape(shape).unwrap().to_owned();
        Ok(Some((format!("take({picks:?}, {axis})"), expr.take(indices, axis), host)))
    }

    fn take_along_axis(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let Some(axis) = self.axis(host.ndim()).filter(|_| !host.is_empty()) else { return Ok(None) };
        let (extent, mut shape) = (host.shape()[axis], host.shape().to_vec());
        let (text, indices, host_indices) = if self.rng.random() {
            shape[axis] = self.extent(MAX_SIZE * extent / host.len());
            let (indices, host_indices) = self.indices(&shape, extent)?;
            ("random", indices.astype::<i64>(), host_indices)
        } else {
            let [.., argmax] = reductions(host, &[axis]);
            ("argmax", expr.argmax(keep(axis)), argmax.insert_axis(Axis(axis)).mapv(|index| index as usize))
        };
        let host = ArrayD::from_shape_fn(host_indices.shape(), |mut position| {
            position[axis] = host_indices[position.slice()];
            host[position]
        });
        Ok(Some((format!("take_along_axis({text}, {axis})"), expr.take_along_axis(indices, axis), host)))
    }

    fn roll(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let Some(axis) = self.axis(host.ndim()) else { return Ok(None) };
        let (extent, shift) = (host.shape()[axis] as i64, self.rng.random_range(-70..70));
        let sources: Vec<_> = (0..extent).map(|i| (i - shift).rem_euclid(extent) as usize).collect();
        Ok(Some((
            format!("roll({shift}, {axis})"),
            expr.roll(shift, axis),
            host.select(Axis(axis), &sources),
        )))
    }

    fn concat(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let Some(axis) = self.axis(host.ndim()).filter(|_| host.len() <= MAX_SIZE) else { return Ok(None) };
        let mut shape = host.shape().to_vec();
        shape[axis] = self.extent(shape[axis]);
        let agrees = |other: &[usize]| (0..shape.len()).all(|i| i == axis || other[i] == shape[i]);
        let other = self.partner(&shape, |other| other.len() == shape.len() && agrees(other))?;
        let b = &self.values[other];
        let host = ndarray::concatenate(Axis(axis), &[host.view(), b.host.view()]).unwrap();
        Ok(Some((format!("concat(v{other}, {axis})"), concat([expr, &b.expr], axis), host)))
    }

    fn reduce(&mut self, Value { expr, host }: &Value<T>) -> Step<T> {
        let axes: Vec<_> = (0..host.ndim()).filter(|_| self.rng.random_ratio(2, 5)).collect();
        let [sum, max, argmax] = reductions(host, &axes);
        let (keeps, choices) = (self.rng.random(), if host.is_empty() { 1 } else { 3 });
        let list =
            if keeps { cuarray::Axes::into_list(keep(&*axes)) } else { cuarray::Axes::into_list(&*axes) };
        let (name, expr, mut host) = match self.rng.random_range(0..choices) {
            0 => ("sum", wrap(expr.sum(list).astype()), sum % MODULUS),
            1 => ("max", expr.max(list), max),
            _ => ("argmax", wrap(expr.argmax(list)), argmax % MODULUS),
        };
        axes.iter().filter(|_| keeps).for_each(|&axis| host.insert_axis_inplace(Axis(axis)));
        Ok(Some((format!("{name}({axes:?})"), expr, host)))
    }

    fn grow(&mut self) -> Result<()> {
        let steps: [fn(&mut Self, &_) -> _; 14] = [
            Self::elementwise,
            Self::elementwise,
            Self::elementwise,
            Self::elementwise,
            Self::reduce,
            Self::reduce,
            Self::slice,
            Self::permute,
            Self::reshape,
            Self::broadcast,
            Self::take,
            Self::take_along_axis,
            Self::roll,
            Self::concat,
        ];
        let last = self.values.len() - 1;
        let input = if self.rng.random_ratio(3, 4) { last } else { self.rng.random_range(0..=last) };
        let step = steps.choose(&mut self.rng).unwrap();
        if let Some((text, expr, host)) = step(self, &self.values[input].clone())?
            && host.ndim() <= 6
        {
            self.push(&format!("v{input}.{text}"), expr, host);
        }
        Ok(())
    }

    fn start(&mut self) -> Result<usize> {
        let rank = *[0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4].choose(&mut self.rng).unwrap();
        let shape = self.shape(rank, MAX_SIZE);
        self.leaf(&shape)
    }

    /// Builds an expression of some steps, and evaluates it together with some of its parts.
    fn check_expression(mut self, steps: usize) -> Result<()> {
        self.start()?;
        (0..steps).try_for_each(|_| self.grow())?;
        let mut roots = vec![self.values.len() - 1];
        for _ in 0..self.rng.random_range(0..=steps / 3) {
            roots.push(self.rng.random_range(0..self.values.len()));
        }
        let case = format!("{}roots {roots:?}", self.text);
        let results = eval(roots.iter().map(|&root| &self.values[root].expr).collect::<Vec<_>>());
        for (result, root) in results.unwrap_or_else(|error| panic!("{case}: {error}")).iter().zip(roots) {
            assert_holds(result, &self.values[root].host, T::lift, &format!("{case}, v{root}"));
        }
        Ok(())
    }

    /// Writes to an array from parts of itself, with or without another handle to it.
    fn check_write(mut self) -> Result<()> {
        self.start()?;
        let Value { expr, mut host } = self.values.remove(0);
        let (mut x, before) = (expr.eval()?, host.clone());
        drop(expr);
        let other_handle = self.rng.random_ratio(1, 4).then(|| x.clone());
        let axis = self.axis(host.ndim()).filter(|_| !host.is_empty() && self.rng.random_ratio(2, 5));
        let text = match axis {
            Some(axis) => self.scatter(&mut x, &mut host, axis)?,
            None => self.update_slice(&mut x, &mut host)?,
        };
        assert_holds(&x, &host, T::lift, &format!("{}{text}", self.text));
        if let Some(other) = other_handle {
            assert_holds(&other, &before, T::lift, &format!("{}another handle after {text}", self.text));
        }
        Ok(())
    }

    fn update_slice(&mut self, x: &mut Array<T>, host: &mut ArrayD<i64>) -> Result<String> {
        let lens = self.smaller(host.shape());
        let ((to, host_to), (from, host_from)) =
            (self.window(host.shape(), &lens), self.window(host.shape(), &lens));
        let mut source = host.slice_each_axis(|axis| host_from[axis.axis.0]).to_owned();
        let max_along = self.axis(host.ndim()).filter(|_| !source.is_empty() && self.rng.random_ratio(1, 3));
        if let Some(axis) = max_along {
            source = source.fold_axis(Axis(axis), 0, |a, b| *a.max(b)).insert_axis(Axis(axis));
        }
        x.update_slice(&to, |whole| {
            let source = whole.slice(from);
            add(&whole.slice(&to), &max_along.map_or(source.clone(), |axis| source.max(keep(axis))))
        })?;
        let mut part = host.slice_each_axis_mut(|axis| host_to[axis.axis.0]);
        part.zip_mut_with(&source, |a, b| *a = (*a + b) % MODULUS);
        Ok(format!("{host_to:?} += {host_from:?}, max along {max_along:?}"))
    }

    fn scatter(&mut self, x: &mut Array<T>, host: &mut ArrayD<i64>, axis: usize) -> Result<String> {
        let (extent, mut shape) = (host.shape()[axis], host.shape().to_vec());
        shape[axis] = self.extent(MAX_SIZE * extent / host.len());
        let (indices, host_indices) = self.indices(&shape[axis..=axis], extent)?;
        let leaf = self.leaf(&shape)?;
        let (values, adds) = (&self.values[leaf], self.rng.random::<bool>());
        if adds { x.add_at(indices, &values.expr, axis) } else { x.put(indices, &values.expr, axis) }?;
        for (&index, entry) in host_indices.iter().zip(values.host.axis_iter(Axis(axis))) {
            host.index_axis_mut(Axis(axis), index).zip_mut_with(&entry, |a, b| *a = *a * i64::from(adds) + b);
        }
        Ok(format!("{} along {axis} at {host_indices}", if adds { "add_at" } else { "put" }))
    }
}

/// Each new program costs a GPU some compiling, so it tries fewer.
fn seeds(device: &Device, on_gpu: u64) -> Range<u64> {
    let count = std::env::var("CUARRAY_TEST_SEEDS").map(|count| count.parse().expect("a number of seeds"));
    0..count.unwrap_or(if device.is_cuda() { on_gpu } else { 10 * on_gpu })
}

macro_rules! for_types {
    ($($name:ident $type:ty,)*) => {$(
        mod $name {
            use super::*;

            tests! {
                fn short_expressions(device) {
                    seeds(device, 16).try_for_each(|seed| Program::<$type>::new(device, seed).check_expression(4))?;
                }

                fn long_expressions(device) {
                    for seed in seeds(device, 6) {
                        Program::<$type>::new(device, !seed >> 8).check_expression(8 << (seed % 6 / 2))?;
                    }
                }

                fn writes(device) {
                    seeds(device, 14).try_for_each(|seed| Program::<$type>::new(device, seed).check_write())?;
                }
            }
        }
    )*};
}
for_types!(bytes_1 u8, bytes_2 i16, bytes_4 f32, bytes_8 i64, bytes_16 Complex64,);
