//! A row pairs a call with plain, single-threaded `ndarray` or standard code for the same result.

use cuarray::prelude::*;
use ndarray::{Array2, Dimension};

use super::data::Data;
use crate::reference::Value;

/// A result, whatever its type and wherever it is.
pub trait Values {
    fn wide(&self) -> Result<Vec<Complex64>>;

    fn tolerance(&self) -> f64;

    fn bytes(&self) -> usize;
}

macro_rules! values {
    ($(<$($D:ident)?> $type:ty, $size:ident, |$this:ident| $elements:expr;)*) => {$(
        impl<T: Value $(, $D: Dimension)?> Values for $type {
            fn wide(&self) -> Result<Vec<Complex64>> {
                let $this = self;
                Ok($elements.iter().map(|x| x.wide()).collect())
            }

            fn tolerance(&self) -> f64 {
                T::TOLERANCE
            }

            fn bytes(&self) -> usize {
                self.$size() * size_of::<T>()
            }
        }
    )*};
}
values! {
    <> Array<T>, size, |array| array.to_vec()?;
    <> Vec<T>, len, |vector| vector;
    <D> ndarray::Array<T, D>, len, |array| array;
}

impl<A: Values, B: Values> Values for (A, B) {
    fn wide(&self) -> Result<Vec<Complex64>> {
        Ok([self.0.wide()?, self.1.wide()?].concat())
    }

    fn tolerance(&self) -> f64 {
        self.0.tolerance().max(self.1.tolerance())
    }

    fn bytes(&self) -> usize {
        self.0.bytes() + self.1.bytes()
    }
}

/// An expression, or the result of a call that runs at once.
pub trait Call {
    fn finish(self) -> Result<Box<dyn Values>>;
}

impl<T: Value> Call for Expr<T> {
    fn finish(self) -> Result<Box<dyn Values>> {
        self.eval().finish()
    }
}

impl<V: Values + 'static> Call for Result<V> {
    fn finish(self) -> Result<Box<dyn Values>> {
        Ok(Box::new(self?))
    }
}

/// Takes the inputs, and a copy of `x` to write to.
type Side<Target, Output> = Box<dyn Fn(&Data, &mut Target) -> Output + Sync>;

pub struct Row {
    pub name: String,
    /// The bytes that the job must move for each element of `x`, besides its result.
    pub moved: f64,
    pub call: Side<Array<f32>, Result<Box<dyn Values>>>,
    pub plain: Side<Array2<f32>, Box<dyn Values>>,
    /// Whether the result is the target.
    pub writes: bool,
    /// The error allowed, relative to the largest value, if not that of the result's type.
    pub tolerance: Option<f64>,
}

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Row>,
}

impl Table {
    pub fn row<C: Call, V: Values + 'static>(
        &mut self,
        name: &str,
        read: impl Into<f64>,
        call: impl Fn(&Data) -> C + Sync + 'static,
        plain: impl Fn(&Data) -> V + Sync + 'static,
    ) -> &mut Row {
        let (call, plain): (Side<_, _>, Side<_, Box<dyn Values>>) =
            (Box::new(move |data, _| call(data).finish()), Box::new(move |data, _| Box::new(plain(data))));
        self.rows.push_mut(Row {
            name: name.into(),
            moved: read.into(),
            call,
            plain,
            writes: false,
            tolerance: None,
        })
    }

    pub fn write(
        &mut self,
        name: &str,
        moved: impl Into<f64>,
        call: fn(&Data, &mut Array<f32>) -> Result<()>,
        plain: fn(&Data, &mut Array2<f32>),
    ) {
        let nothing = |()| -> Box<dyn Values> { Box::new(Vec::<f32>::new()) };
        let (call, plain): (Side<_, _>, Side<_, _>) = (
            Box::new(move |data, target| call(data, target).map(nothing)),
            Box::new(move |data, target| {
                plain(data, target);
                nothing(())
            }),
        );
        self.rows.push(Row {
            name: name.into(),
            moved: moved.into(),
            call,
            plain,
            writes: true,
            tolerance: None,
        });
    }
}
