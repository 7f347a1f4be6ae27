//! Connected components, against SciPy and against a flood fill.

use cuarray::ErrorKind;
use cuarray::prelude::*;
use ndarray::{Array2, ArrayD, Dimension, IxDyn, indices};
use ndimage::{Connectivity, label, label_with};

use crate::fixtures::Bound::Exact;
use crate::fixtures::{COMPONENTS, Group};
use crate::harness::thinned;
use crate::support::{Limit, assert_error, assert_same, download, random, upload};

fn flood(mask: &ArrayD<bool>, connectivity: Connectivity) -> (ArrayD<i32>, usize) {
    let moves = |step: &IxDyn| step.slice().iter().filter(|&&x| x != 1).count();
    let mut steps = Vec::from_iter(indices(vec![3; mask.ndim()]));
    steps.retain(|step| connectivity == Connectivity::Full || moves(step) == 1);
    let (mut labels, mut count) = (ArrayD::zeros(mask.shape()), 0);
    for (start, _) in mask.indexed_iter().filter(|pixel| *pixel.1) {
        if labels[&start] != 0 {
            continue;
        }
        count += 1;
        labels[&start] = count;
        let mut open = vec![start];
        while let Some(at) = open.pop() {
            for step in &steps {
                let mut next = at.clone();
                next.slice_mut()
                    .iter_mut()
                    .zip(step.slice())
                    .for_each(|(x, step)| *x = (*x + step).wrapping_sub(1));
                if mask.get(&next) == Some(&true) && labels[&next] == 0 {
                    labels[&next] = count;
                    open.push(next);
                }
            }
        }
    }
    (labels, count as usize)
}

fn check(mask: &Expr<bool>, what: &str) -> Result<()> {
    let host = download(mask)?;
    for connectivity in [Connectivity::Faces, Connectivity::Full] {
        let ((found, count), (expected, total)) =
            (label_with(mask, connectivity)?, flood(&host, connectivity));
        assert_eq!(count, total, "{what} of {:?}, {connectivity:?}", host.shape());
        assert_same(&found, &expected);
    }
    Ok(())
}

fn at_densities(device: &Device, shapes: &[&[usize]]) -> Result<()> {
    for (seed, shape) in (0..).zip(shapes) {
        let noise = upload(device, &random::<f32>(seed, shape, 0.0, 1.0))?;
        for density in thinned([0.6, 0.05, 0.3, 0.95]) {
            check(&noise.less(density), &format!("density {density}"))?;
        }
    }
    Ok(())
}

tests! {
    fn numbered_as_scipy_does(device) {
        for case in 0..5 {
            let mut group = Group::new(&COMPONENTS, format!("bool/{case}"));
            let shape = Vec::from_iter(group.input::<i64>("shape").into_iter().map(|extent| extent as usize));
            let mask = device.array(&group.input::<bool>("mask"), shape)?;
            group.check("faces", Exact, &label(&mask)?.0)?;
            group.check("full", Exact, &label_with(&mask, Connectivity::Full)?.0)?;
            group.finish();
        }
    }

    fn lines_and_planes(device) {
        at_densities(device, &[&[1], &[32], &[8193], &[1, 70], &[500, 2], &[300, 3], &[2, 900], &[33, 31], &[40, 32], &[40, 33], &[131, 130]])?;
    }

    fn more_axes(device) {
        at_densities(device, &[&[9, 10, 37], &[30, 2, 2], &[4, 1, 5, 1], &[3, 4, 3, 5], &[2, 3, 2, 3, 2]])?;
    }

    fn long_chains(device) {
        type Pattern = fn(usize, usize) -> bool;
        let patterns: [(_, Pattern); 6] = [
            ("everything", |_, _| true),
            ("a checkerboard", |y, x| (x + y) % 2 == 0),
            ("a comb", |y, x| x % 2 == 0 || y == 149),
            ("a snake", |y, x| x % 2 == 0 || y == [0, 149][x / 2 % 2]),
            ("zigzags", |y, x| y % 3 == x % 2),
            ("rings", |y, x| y.abs_diff(75).max(x.abs_diff(100)) % 2 == 0),
        ];
        for (what, pattern) in patterns {
            let mask = upload(device, &Array2::from_shape_fn((150, 201), |(y, x)| pattern(y, x)))?;
            check(&mask, what)?;
        }
    }

    fn bands_of_rows_join(device) {
        // A narrow row takes a word of the CPU's packed mask, so few pixels make several bands.
        at_densities(device, &[&[4200, 3], &[300, 15, 2]])?;
    }

    #[alone]
    fn scratch_counts_towards_the_memory_limit(device) {
        let mask = (device.arange(0, 1 << 18, 1)? & 1).equal(0).eval()?;
        device.release_cached_memory()?;
        let limit = Limit::new(device, (1 << 20) + 1000);
        assert_error(label(&mask), ErrorKind::OutOfMemory, &["label"]);
        drop(limit);
        assert_eq!(label(&mask)?.1, 1 << 17);
    }

    #[unraced]
    fn many_blocks(device) {
        // Bands of 3 rows and 2 columns with gaps between, so that the numbers follow from the coordinates.
        let (rows, columns) = if device.is_cuda() { (4000, 3003) } else { (1000, 903) };
        let (y, x) = (device.arange(0, rows, 1)?.expand_dims(1), device.arange(0, columns, 1)?);
        let mask = (&y % 4).less(3) & (&x % 3).less(2);
        let (labels, count) = label(&mask)?;
        assert_eq!(count as i32, rows / 4 * (columns / 3));
        assert!(labels.equal(where_(&mask, &y / 4 * (columns / 3) + &x / 3 + 1, 0)).all(..).item()?);
        assert_eq!(label(!mask)?.1, 1);
    }

    fn any_type_view_or_size(device) {
        let x = device.array(&[f32::NAN, 0.0, -2.0, -0.0, 0.0, 1e-40], [2, 3])?;
        assert_eq!(label(&x)?.0.to_vec()?, [1, 0, 2, 0, 0, 2]);
        assert_eq!(label(x.t().flip(0))?.0.to_vec()?, [1, 1, 0, 0, 2, 0]);
        assert_eq!(label(x.slice(s![0]).broadcast_to([2, 3]))?.0.to_vec()?, [1, 0, 2, 1, 0, 2]);
        let (labels, count) = label(x.slice(s![..0]))?;
        assert_eq!((labels.shape(), count), (&[0, 3][..], 0));
        for value in [0, 1] {
            let (labels, count) = label(device.full([], value)?)?;
            assert_eq!((labels.ndim(), labels.item()?, count as i32), (0, value, value));
        }
    }
}
