//! Scans, sorts and order statistics, on every type, against NumPy.

use cuarray::prelude::*;
use cuarray::{Real, Side};

use crate::fixtures::Bound::{Exact, Near, Value};
use crate::fixtures::{Group, ORDER, Stored, for_types};

for_types!(scans_of: scans, scans, scans, scans);
for_types!(sorts_of: sorts, sorts, sorts, sorts);
for_types!(statistics_of: medians, quantiles, quantiles, medians);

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
        group.check("cumsum", Value(0), &x.cumsum(2))?;
        group.check("nancumsum", Value(0), &x.nancumsum(0))?;
        if group.has("cumprod") {
            group.check("cumprod", Value(0), &x.cumprod(0))?;
            group.check("nancumprod", Value(0), &x.nancumprod(2))?;
        }
        Ok(())
    })
}

fn sorts<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "sorts", |group, x| {
        for (label, axis) in [("first", 0), ("last", 2)] {
            group.check(&format!("sort_{label}"), Exact, &x.sort(axis))?;
            group.check(&format!("argsort_{label}"), Exact, &x.argsort(axis))?;
        }
        let table = x.sort(2).eval()?.slice(s![0, 0]);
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

fn check_medians<T: Stored>(group: &mut Group, x: &Expr<T>) -> Result<()> {
    if group.has("median") {
        group.check("median", Value(0), &x.median([0, 2]))?;
        group.check("nanmedian", Value(0), &x.nanmedian(0))?;
    }
    Ok(())
}

fn medians<T: Stored>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "statistics", check_medians)
}

fn quantiles<T: Stored + Real>(device: &Device) -> Result<()> {
    for_samples::<T>(device, "statistics", |group, x| {
        check_medians(group, x)?;
        let close = Near { ulps: 1, floor: 0.0 };
        group.check("quantile", close, &x.quantile([0.0, 0.3, 1.0], 2))?;
        group.check("nanquantile", close, &x.nanquantile([0.9, 0.0, 0.125, 0.25, 0.5, 0.77, 1.0], [0, 2]))
    })
}
