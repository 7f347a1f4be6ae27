//! Every reduction, on every type and over several sets of axes, against NumPy.

use cuarray::ErrorKind;
use cuarray::prelude::*;

use crate::fixtures::Bound::{Exact, Near, Value};
use crate::fixtures::{Group, REDUCTIONS, Stored, for_types};
use crate::support::assert_error;

for_types!(of: reductions, reductions, reductions, reductions);

fn reductions<T: Stored>(device: &Device) -> Result<()> {
    let axis_sets: [(_, &[usize]); 4] =
        [("all", &[0, 1, 2]), ("first", &[0]), ("last", &[2]), ("outer", &[0, 2])];
    for sample in ["ordinary", "edges", "gaps"] {
        for (label, axes) in axis_sets {
            let mut group = Group::new(&REDUCTIONS, format!("{}/{sample}/{label}", T::DTYPE));
            let x = device.array(&group.input::<T>("x"), [4, 5, 6])?;
            check(&mut group, &x, axes)?;
            group.finish();
        }
    }
    Ok(())
}

fn check<T: Stored>(group: &mut Group, x: &Expr<T>, axes: &[usize]) -> Result<()> {
    // 64 units in the last place of an f32 are within the promised 1e-5.
    let close = Near { ulps: 64, floor: 0.0 };
    macro_rules! together {
        ($($name:ident: $bound:expr => $expression:expr,)+) => {
            let ($($name),+) = eval(($($expression),+))?;
            $(if group.has(stringify!($name)) {
                group.check(stringify!($name), $bound, &$name)?;
            })+
        };
    }
    together! {
        sum: Value(0) => x.sum(axes),
        prod: close => x.prod(axes),
        mean: Value(1) => x.mean(axes),
        var0: close => x.var(axes, 0),
        var4: close => x.var(axes, 4),
        std1: close => x.std(axes, 1),
        norm: close => x.norm(axes),
        count_nonzero: Exact => x.count_nonzero(axes),
    }
    together! {
        nansum: Value(0) => x.nansum(axes),
        nanprod: close => x.nanprod(axes),
        nanmean: Value(1) => x.nanmean(axes),
        nanvar0: close => x.nanvar(axes, 0),
        nanvar4: close => x.nanvar(axes, 4),
        nanstd1: close => x.nanstd(axes, 1),
        nanmin: Value(0) => x.nanmin(axes),
        nanmax: Value(0) => x.nanmax(axes),
    }
    together! {
        min: Value(0) => x.min(axes),
        max: Value(0) => x.max(axes),
        argmin: Exact => x.argmin(axes),
        argmax: Exact => x.argmax(axes),
        any: Exact => x.any(axes),
        all: Exact => x.all(axes),
    }
    let positions = vec![("nanargmin", Exact, x.nanargmin(axes)), ("nanargmax", Exact, x.nanargmax(axes))];
    if group.has("nanargmin") {
        return group.check_all(positions);
    }
    assert_error(group.check_all(positions), ErrorKind::Value, &["nanarg", "only NaN"]);
    Ok(())
}
