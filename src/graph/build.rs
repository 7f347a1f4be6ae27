//! The primitives that all expressions are built from.

use std::sync::Arc;

use super::node::{Fault, Inputs, Kind, Node, Over};
use crate::device::Device;
use crate::dtype::{DType, Element, Scalar};
use crate::error::{Error, Result, Site, ensure};
use crate::layout::{AxisSet, Dims, Layout, View, broadcast_shapes, checked_size, dims, resolve_axis};
use crate::op::{Op, Reducer};

/// An untyped expression, or the first mistake made while building it. Every method passes that on.
#[derive(Clone)]
pub(crate) struct Lazy(Result<Arc<Node>>);

impl From<Arc<Node>> for Lazy {
    fn from(node: Arc<Node>) -> Self {
        Self(Ok(node))
    }
}

impl From<Error> for Lazy {
    fn from(error: Error) -> Self {
        Self(Err(error))
    }
}

impl Lazy {
    /// Lets `build` use `?`.
    #[inline]
    pub fn attempt<L: Into<Self>>(build: impl FnOnce() -> Result<L>) -> Self {
        build().map_or_else(Self::from, Into::into)
    }

    /// Builds on this expression's node.
    #[inline]
    pub fn then<L: Into<Self>>(&self, build: impl FnOnce(&Arc<Node>) -> Result<L>) -> Self {
        Self::attempt(|| build(self.node()?))
    }

    #[inline]
    pub fn node(&self) -> Result<&Arc<Node>> {
        self.0.as_ref().map_err(Error::clone)
    }

    /// Blames `site` for a mistake that has no site yet.
    #[inline]
    pub fn at(self, site: Site) -> Self {
        Self(site.blame(|| self.0))
    }

    pub fn scalar(value: Scalar) -> Self {
        Node::on(None, Kind::Scalar(value), value.dtype(), Dims::new(), Inputs::new()).into()
    }

    /// A scalar of this expression's type.
    pub fn constant(&self, value: impl Element) -> Self {
        self.then(|node| Ok(Self::scalar(Scalar::new(value).cast(node.dtype))))
    }

    /// The value, if it is the same everywhere and known on the host.
    pub fn as_scalar(&self) -> Option<Scalar> {
        if let Kind::Scalar(value) = self.0.as_ref().ok()?.kind { Some(value) } else { None }
    }

    /// This expression on `device`, if it is made of scalars and so on none yet.
    pub fn placed_on(&self, device: &Device) -> Self {
        self.then(|node| {
            let other = node.device.as_ref().unwrap_or(device);
            ensure!(other == device, Device, "the operands are on different devices, {device} and {other}");
            let inputs = [node.clone()].into();
            Ok(match node.device {
                Some(_) => node.clone(),
                None => Node::on(Some(device.clone()), Kind::Cast, node.dtype, node.shape.clone(), inputs),
            })
        })
    }

    /// A copy of a host list, as a vector.
    pub fn list<T: Element>(device: &Device, list: &[T]) -> Self {
        Self::attempt(|| {
            Ok(Node::data(device, T::DTYPE, device.upload(list)?, Layout::contiguous(&[list.len()])))
        })
    }

    pub fn full(device: &Device, shape: &[usize], value: Scalar) -> Self {
        Self::leaf(device, shape, value.dtype(), || Kind::Scalar(value))
    }

    /// Each element's row-major index along `axes`, as an `i64`.
    pub fn position(device: &Device, shape: &[usize], axes: AxisSet) -> Self {
        Self::leaf(device, shape, DType::I64, || {
            let others: AxisSet = (0..shape.len()).filter(|&axis| !axes.contains(axis)).collect();
            Kind::Position(Layout::contiguous(&others.collapse(shape)).broadcast(shape))
        })
    }

    fn leaf(device: &Device, shape: &[usize], dtype: DType, kind: impl FnOnce() -> Kind) -> Self {
        Self::attempt(|| {
            checked_size(shape)?;
            Ok(Node::on(Some(device.clone()), kind(), dtype, shape.into(), Inputs::new()))
        })
    }

    /// The operands have one type, which the op's bound allows.
    pub fn apply(op: &'static Op, operands: &[&Self]) -> Self {
        operands[0].then(|first| {
            if first.dtype.is_complex() && (op.arm)(first.dtype).is_none() {
                return Ok(super::complex::compose(op, operands));
            }
            elementwise(Kind::Apply(op), op.output.of(first.dtype), operands).map(Self::from)
        })
    }

    pub fn cast(&self, dtype: DType) -> Self {
        self.then(|node| match node.kind {
            _ if node.dtype == dtype => Ok(node.clone()),
            Kind::Scalar(value) => {
                let kind = Kind::Scalar(value.cast(dtype));
                Ok(Node::on(node.device.clone(), kind, dtype, node.shape.clone(), Inputs::new()))
            }
            _ => elementwise(Kind::Cast, dtype, &[self]),
        })
    }

    /// The same values, which evaluate to a new row-major buffer even if they are a view of one.
    pub fn copy(&self) -> Self {
        self.then(|node| elementwise(Kind::Cast, node.dtype, &[self]))
    }

    /// The same values, evaluated once however many kernels read them.
    pub fn stored(&self) -> Self {
        self.then(|node| {
            Ok(if let Kind::Data { .. } | Kind::Stored(_) = node.kind { node.clone() } else { node.stored() })
        })
    }

    /// The same values, stored if they come from a fold, so that several folds can read them in one pass.
    pub fn reusable(&self) -> Self {
        self.then(|node| Ok(node.rearranged(node.size())))
    }

    /// `then` where this `bool` expression holds, and `otherwise` elsewhere.
    pub fn select(&self, then: &Self, otherwise: &Self) -> Self {
        then.then(|node| elementwise(Kind::Select, node.dtype, &[self, then, otherwise]))
    }

    /// `view` gets this expression's shape.
    pub fn view(&self, view: impl FnOnce(&[usize]) -> Result<View>) -> Self {
        self.then(|node| Ok(self.with_view(view(&node.shape)?)))
    }

    fn with_view(&self, view: View) -> Self {
        self.then(|node| {
            if view.is_identity(&node.shape) {
                return Ok(self.clone());
            }
            let node = node.rearranged(view.shape.iter().product());
            let kind = match &node.kind {
                Kind::Data { buffer, layout } => {
                    view.apply(layout).map(|layout| Kind::Data { buffer: buffer.clone(), layout })
                }
                Kind::Stored(layout) => view.apply(layout).map(Kind::Stored),
                Kind::Position(layout) => view.apply(layout).map(Kind::Position),
                Kind::Scalar(value) => Some(Kind::Scalar(*value)),
                _ => {
                    let (dtype, shape) = (node.dtype, view.shape.clone());
                    return Node::new(Kind::View(Box::new(view)), dtype, shape, [node].into())
                        .map(Self::from);
                }
            };
            Ok(match kind {
                Some(kind) => {
                    let inputs = node.inputs.first().map_or_else(Inputs::new, |input| [input.clone()].into());
                    Node::on(node.device.clone(), kind, node.dtype, view.shape, inputs).into()
                }
                None => self.copy().stored().with_view(view),
            })
        })
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        self.view(|from| View::reshape(from, shape))
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        self.view(|from| View::broadcast(from, shape))
    }

    /// These integers as `i64`s. A huge `u64` saturates, or it would pass for a negative index.
    pub fn as_index(&self) -> Self {
        let is_u64 = self.0.as_ref().is_ok_and(|node| node.dtype == DType::U64);
        if is_u64 { self.minimum(&self.constant(i64::MAX)).cast(DType::I64) } else { self.cast(DType::I64) }
    }

    /// These integers as `i64` indices into `extent` positions, negative ones counted from the end.
    ///
    /// With a `fault`, one out of range is an error from the evaluation, which then waits for the device.
    pub fn bound(&self, extent: usize, fault: Option<Fault>) -> Self {
        Self::attempt(|| elementwise(Kind::Bound { extent, fault }, DType::I64, &[&self.as_index()]))
    }

    /// NumPy's `take`. `site` is blamed for an index out of range; `None` says that there is none.
    pub fn take(&self, indices: &Self, axis: isize, site: Option<Site>) -> Self {
        self.then(|source| {
            let axis = resolve_axis(axis, source.shape.len())?;
            let picks = &indices.node()?.shape;
            let mut aligned = picks.clone();
            aligned.resize(picks.len() + source.shape.len() - axis - 1, 1);
            // A view would keep the indices from sharing work with their other uses.
            let indices = if aligned == *picks { indices } else { &indices.reshape(&aligned) };
            gather(source, indices, axis, picks, site)
        })
    }

    /// NumPy's `take_along_axis`, with `site` as for [`Self::take`].
    pub fn take_along_axis(&self, indices: &Self, axis: isize, site: Option<Site>) -> Self {
        self.then(|source| {
            let (shape, picks) = (&source.shape, &indices.node()?.shape);
            let axis = resolve_axis(axis, shape.len())?;
            let fits = |i: usize| i == axis || shape[i] == picks[i] || shape[i] == 1 || picks[i] == 1;
            ensure!(
                picks.len() == shape.len() && (0..shape.len()).all(fits),
                Shape,
                "indices of shape {picks:?} do not fit shape {shape:?} along axis {axis}"
            );
            gather(source, indices, axis, &picks[axis..=axis], site)
        })
    }

    /// Folds along `axes`, leaving out the values where `skip` holds. This is not half precision.
    pub fn reduce(&self, reducer: Reducer, axes: AxisSet, keep: bool, skip: Option<&Self>) -> Self {
        self.then(|node| {
            let key = node.device.as_ref().filter(|_| reducer.takes_position(node.dtype));
            let key = key.map(|device| Self::position(device, &node.shape, axes));
            let shape = if keep { axes.collapse(&node.shape) } else { axes.remove(&node.shape) };
            fold(reducer, Over::Axes(axes), shape, [Some(self), skip, key.as_ref()])
        })
    }

    /// Folds each value into the one of `count` segments that its `i64` key names, if any does.
    /// See [`LoopShape::Segment`](crate::plan::LoopShape::Segment) for the reducers and types.
    pub fn segment(&self, reducer: Reducer, keys: &Self, count: usize) -> Self {
        Self::attempt(|| {
            checked_size(&[count])?;
            fold(reducer, Over::Segments, [count].into(), [Some(self), None, Some(keys)])
        })
    }

    /// A row-major array of `shape` with each part at its layout. The layouts have the parts' shapes and cover
    /// the array once, and there is at least one part.
    pub fn assemble(shape: &[usize], parts: impl IntoIterator<Item = (Self, Layout)>) -> Self {
        Self::attempt(|| {
            checked_size(shape)?;
            let parts = parts.into_iter().map(|(part, layout)| Ok((part.0?, layout)));
            let (inputs, layouts): (Inputs, _) = parts.collect::<Result<_>>()?;
            Ok(Node::new(Kind::Assemble(layouts), inputs[0].dtype, shape.into(), inputs)?.stored())
        })
    }
}

/// The shape that all the operands broadcast to, and its size.
#[inline]
fn common_shape<'a>(operands: impl IntoIterator<Item = &'a Lazy> + Clone) -> Result<(Dims, usize)> {
    // Mostly one operand has that shape, which was checked when it was built.
    let mut widest: &[usize] = &[];
    for operand in operands.clone() {
        let other = &operand.node()?.shape[..];
        if widest.is_empty() {
            widest = other;
        } else if !other.is_empty() && !other.iter().eq(widest) {
            let mut operands = operands.into_iter();
            let shape = operands
                .try_fold(Dims::new(), |shape, next| broadcast_shapes(&shape, &next.node()?.shape))?;
            return checked_size(&shape).map(|size| (shape, size));
        }
    }
    Ok((dims(widest), widest.iter().product()))
}

#[inline]
fn elementwise(kind: Kind, dtype: DType, operands: &[&Lazy]) -> Result<Arc<Node>> {
    let (shape, size) = common_shape(operands.iter().copied())?;
    let mut inputs = Inputs::new();
    for operand in operands {
        inputs.push(operand.node()?.spread(size));
    }
    Node::new(kind, dtype, shape, inputs)
}

/// `picks` are the extents that replace `axis`; `indices` broadcast against the result.
fn gather(
    source: &Arc<Node>,
    indices: &Lazy,
    axis: usize,
    picks: &[usize],
    site: Option<Site>,
) -> Result<Lazy> {
    let extent = source.shape[axis];
    let view = View::replace_axis(&source.shape, axis, picks);
    let shape = broadcast_shapes(&view.shape, &indices.node()?.shape)?;
    let size = checked_size(&shape)?;
    ensure!(extent > 0 || size == 0, Index, "every index is out of range for axis {axis} of size 0");
    let indices = indices.bound(extent, site.map(|site| Fault::Index { axis, extent, site }));
    let inputs = [source.rearranged(size), indices.node()?.rearranged(size)].into();
    Node::new(Kind::Take { axis, view: Box::new(view) }, source.dtype, shape, inputs).map(Lazy::from)
}

pub(super) fn fold(
    reducer: Reducer,
    over: Over,
    shape: Dims,
    operands: [Option<&Lazy>; 3],
) -> Result<Arc<Node>> {
    let (domain, size) = common_shape(operands.into_iter().flatten())?;
    let mut inputs = Inputs::new();
    for operand in operands.into_iter().flatten() {
        inputs.push(operand.node()?.rearranged(size));
    }
    let kind =
        Kind::Fold { reducer, over, domain, has_skip: operands[1].is_some(), has_key: operands[2].is_some() };
    Node::new(kind, reducer.output(inputs[0].dtype), shape, inputs)
}
