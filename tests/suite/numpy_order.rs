//! Scans, sorts and order statistics, on every type, against NumPy.

use cuarray::prelude::*;
use cuarray::{Real, Side};

use crate::fixtures::Bound::{Exact, Near, Value};
use crate::fixtures::{Group, ORDER, Stored, for_types};

for_types!(scans_of: scans, scans, scans, scans);
for_types!(sorts_of: sorts, sorts, sorts, sorts);
for_types!(medians_of: medians, medians, medians, medians);
// These are composed from the above, and take many kernels each, so a type of each kind stands for the rest.
for_types!(searches_of: searches [bool bool, i16 i16, f32 f32, complex64 cuarray::Complex64]);
for_types!(quantiles_of: quantiles [u64 u64, f16 cuarray::f16, f64 f64]);

fn for_samples<T: Stored>(
    device: &Device,
    part: &str,
    check: impl Fn(&mut Group, &Expr<T>) -> Result<()>,
) -> Result<()> {
    for sample in ["ordinary", "edges", "gaps"] {
        let mut group = Group::new(&ORDER, format!("{}/{sample}/{part}", T::DTYPE));
        let x = device.array(&group.input::<T>("x"), [4, 5, 6])?;
        check(&mut group, &x)?;
        group.finish();
    }
    Ok(())
}

fn scans<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "scans", |group, x| {
        let scans = [
            ("cumsum", x.cumsum(2)),
            ("cumprod", x.cumprod(0)),
            ("nancumsum", x.nancumsum(0)),
            ("nancumprod", x.nancumprod(2)),
        ];
        for (name, scan) in scans {
            if group.has(name) {
                group.check(name, Value(0), &scan)?;
            }
        }
        Ok(())
    })
}

fn sorts<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "sorts", |group, x| {
        let (values, positions) = eval((x.sort(0), x.argsort(0)))?;
        group.check("sort", Exact, &values)?;
        group.check("argsort", Exact, &positions)
    })
}

fn searches<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "searches", |group, x| {
        let table = x.slice(s![0, 0]).sort(0);
        let (left, right) = eval((table.searchsorted(x), table.searchsorted_with(x, Side::Right)))?;
        group.check("left", Exact, &left)?;
        group.check("right", Exact, &right)?;
        group.check("compress", Exact, &*x.compress(x.not_equal(T::default()))?)?;
        group.check("nonzero", Exact, &stack(x.nonzero()?, 0))?;
        if group.has("unique") {
            let ((distinct, counts), (same, inverse)) = (x.unique_counts()?, x.unique_inverse()?);
            assert_eq!(same.shape(), distinct.shape());
            group.check("unique", Value(0), &*x.unique()?)?;
            group.check("distinct", Exact, &distinct)?;
            group.check("counts", Exact, &counts)?;
            group.check("inverse", Exact, &inverse)?;
        }
        Ok(())
    })
}

fn medians<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "medians", |group, x| {
        for (name, median) in [("median", x.median([0, 2])), ("nanmedian", x.nanmedian(0))] {
            if group.has(name) {
                group.check(name, Value(0), &median)?;
            }
        }
        Ok(())
    })
}

fn quantiles<T: Stored + Real>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "quantiles", |group, x| {
        let close = Near { ulps: 1, floor: 0.0 };
        group.check("quantile", close, &x.quantile([0.0, 0.3, 1.0], 2))?;
        group.check("nanquantile", close, &x.nanquantile([0.9, 0.0, 0.125, 0.25, 0.5, 0.77, 1.0], [0, 2]))
    })
}
