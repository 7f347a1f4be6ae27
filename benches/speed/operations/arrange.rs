//! Calls that make, move and write elements.

use cuarray::prelude::*;
use cuarray::{Element, PadMode};
use ndarray::{Array1, Array2, ArrayView, Axis, Dimension, s as part};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::data::Data;
use super::elementwise::map;
use super::table::Table;

/// A row-major copy. Evaluating a bare view would copy nothing.
fn dense<T: Element>(view: Expr<T>) -> Expr<T> {
    concat([view], 0)
}

fn plain_dense<T: Clone, D: Dimension>(view: ArrayView<T, D>) -> ndarray::Array<T, D> {
    let mut copy = ndarray::Array::uninit(view.raw_dim());
    view.assign_to(&mut copy);
    // SAFETY: every element has been assigned.
    unsafe { copy.assume_init() }
}

/// The indices in the first column, which are as many as the rows.
fn picks(d: &Data) -> Vec<usize> {
    d.indices.host.column(0).iter().map(|&i| i as usize).collect()
}

pub fn add(table: &mut Table) {
    create(table);
    views(table);
    index(table);
    join(table);
    write(table);
}

fn create(table: &mut Table) {
    table.row(
        "create/zeros",
        0,
        |d| d.device.zeros::<f32>(d.shape),
        |d| {
            // Zeros from the system's allocator cost nothing until they are touched.
            Array2::from_elem(d.shape, std::hint::black_box(-0.0_f32))
        },
    );
    table.row("create/full", 0, |d| d.device.full(d.shape, 3_f32), |d| Array2::from_elem(d.shape, 3_f32));
    table.row(
        "create/arange",
        0,
        |d| d.device.arange(0, d.size as i32, 1),
        |d| Vec::from_iter(0..d.size as i32),
    );
    table.row(
        "create/linspace",
        0,
        |d| d.device.linspace(0_f32, 1.0, d.size),
        |d| Array1::linspace(0_f32, 1.0, d.size),
    );
    table.row("create/eye", 0, |d| d.device.eye::<f32>(d.shape[0]), |d| Array2::<f32>::eye(d.shape[0]));
    table.row(
        "create/meshgrid",
        0,
        |d| {
            let [across, down] = cuarray::meshgrid([d.x.slice(s![0]), d.x.slice(s![.., 0])]);
            across + down
        },
        |d| &d.x.host.slice(part![..1, ..]) + &d.x.host.slice(part![.., ..1]),
    );

    // The generators differ, so the check is only of the size and the rough range.
    fn draw<T>(d: &Data, value: impl Fn(&mut StdRng) -> T) -> Vec<T> {
        let mut rng = StdRng::seed_from_u64(1);
        (0..d.size).map(|_| value(&mut rng)).collect()
    }
    let first = table.rows.len();
    table.row(
        "random/uniform",
        0,
        |d| d.device.rng(1).uniform::<f32>(d.shape),
        |d| draw::<f32>(d, RngExt::random),
    );
    table.row(
        "random/f64/uniform",
        0,
        |d| d.device.rng(1).uniform::<f64>(d.shape),
        |d| draw::<f64>(d, RngExt::random),
    );
    table.row(
        "random/normal",
        0,
        |d| d.device.rng(1).normal::<f32>(d.shape),
        |d| draw::<f32>(d, |rng| rng.sample(rand_distr::StandardNormal)),
    );
    table.row(
        "random/f64/normal",
        0,
        |d| d.device.rng(1).normal::<f64>(d.shape),
        |d| draw::<f64>(d, |rng| rng.sample(rand_distr::StandardNormal)),
    );
    table.row(
        "random/integers",
        0,
        |d| d.device.rng(1).integers(0..1000, d.shape),
        |d| draw::<i32>(d, |rng| rng.random_range(0..1000)),
    );
    table.row(
        "random/permutation",
        0,
        |d| d.device.rng(1).permutation(d.size),
        |d| {
            let mut order = Vec::from_iter(0..d.size as i64);
            order.shuffle(&mut StdRng::seed_from_u64(1));
            order
        },
    );
    table.rows[first..].iter_mut().for_each(|row| row.tolerance = Some(3.0));

    // Transfers are of a 16th, which is what a GPU's run has time for.
    let len = |d: &Data| d.size / 16;
    table.row(
        "transfer/to_vec",
        0,
        move |d| d.x.flat().slice(s![..len(d)]).to_vec(),
        move |d| d.x.values()[..len(d)].to_vec(),
    );
    table.row(
        "transfer/round_trip",
        0.25,
        move |d| d.x.flat().slice(s![..len(d)]).to_vec().and_then(|host| d.device.array(&host, [host.len()])),
        move |d| std::hint::black_box(d.x.values()[..len(d)].to_vec()).as_slice().to_vec(),
    );
}

fn views(table: &mut Table) {
    macro_rules! rows {
        ($($name:literal, $read:literal, |$d:ident| $input:expr, |$x:ident| $view:expr, $plain:expr;)*) => {$(
            table.row(
                concat!("view/", $name),
                $read,
                |$d| { let $x = &$input; dense($view) },
                |$d| { let $x = &$input.host; plain_dense($plain) },
            );
        )*};
    }
    fn triples<T>(x: &Array2<T>, shape: fn(usize) -> [usize; 2]) -> ArrayView<'_, T, ndarray::Ix2> {
        ArrayView::from_shape(shape(x.len() / 3), x.as_slice().expect("it is row-major")).expect("it fits")
    }
    rows! {
        "transpose", 4, |d| d.x, |x| x.t(), x.t();
        "f64/transpose", 8, |d| d.f64[0], |x| x.t(), x.t();
        "u8/transpose", 1, |d| d.u8[0], |x| x.t(), x.t();
        "to_planes", 4, |d| d.x, |x| x.flat().slice(s![..x.size() / 3 * 3]).reshape((-1, 3)).t(), triples(x, |n| [n, 3]).reversed_axes();
        "from_planes", 4, |d| d.x, |x| x.flat().slice(s![..x.size() / 3 * 3]).reshape((3, -1)).t(), triples(x, |n| [3, n]).reversed_axes();
        "flip_rows", 4, |d| d.x, |x| x.flip(0), x.slice(part![..;-1, ..]);
        "flip_columns", 4, |d| d.x, |x| x.flip(1), x.slice(part![.., ..;-1]);
        "step_2", 4, |d| d.x, |x| x.slice(s![.., ..;2]), x.slice(part![.., ..;2]);
        "step_7", 4, |d| d.x, |x| x.slice(s![.., ..;7]), x.slice(part![.., ..;7]);
        "interior", 4, |d| d.x, |x| x.slice(s![1.., 3..]), x.slice(part![1.., 3..]);
    }
    table.row(
        "view/add_transposed",
        8,
        |d| d.x.reshape([d.shape[1], d.shape[0]]) + d.y.t(),
        |d| &d.x.host.to_shape([d.shape[1], d.shape[0]]).expect("it fits") + &d.y.host.t(),
    );
}

fn index(table: &mut Table) {
    table.row(
        "take/elements",
        12,
        |d| d.x.flat().take(&*d.positions, 0),
        |d| map(&d.positions, |i| d.x.values()[i as usize]),
    );
    table.row(
        "take/table",
        4,
        |d| d.x.flat().take(&*d.i32[0], 0),
        |d| map(&d.i32[0], |i| d.x.values()[i as usize]),
    );
    table.row(
        "take/rows",
        4,
        |d| d.x.take(d.indices.slice(s![.., 0]), 0),
        |d| d.x.host.select(Axis(0), &picks(d)),
    );
    table.row(
        "take/columns",
        4,
        |d| d.x.take(d.indices.slice(s![.., 0]), 1),
        |d| {
            let (picks, mut taken) = (picks(d), Vec::with_capacity(d.shape[0].pow(2)));
            d.x.values().chunks(d.shape[1]).for_each(|row| taken.extend(picks.iter().map(|&i| row[i])));
            taken
        },
    );
    table.row(
        "take/along_rows",
        12,
        |d| d.x.take_along_axis(&*d.indices, 1),
        |d| Array2::from_shape_fn(d.shape, |(i, j)| d.x.host[[i, d.indices.host[[i, j]] as usize]]),
    );
    table.row(
        "take/along_columns",
        12,
        |d| d.x.take_along_axis(&*d.indices, 0),
        |d| Array2::from_shape_fn(d.shape, |(i, j)| d.x.host[[d.indices.host[[i, j]] as usize, j]]),
    );
    table.row(
        "compress/elements",
        5,
        |d| d.x.compress(&*d.mask),
        |d| {
            Vec::from_iter(
                d.x.values().iter().zip(d.mask.values()).filter(|pair| *pair.1).map(|pair| *pair.0),
            )
        },
    );
    table.row(
        "compress/rows",
        2,
        |d| d.x.compress(d.mask.slice(s![.., 0])),
        |d| d.x.host.select(Axis(0), &Vec::from_iter((0..d.shape[0]).filter(|&i| d.mask.host[[i, 0]]))),
    );
    table.row(
        "nonzero",
        1,
        |d| d.mask.nonzero().map(|axes| (axes[0].clone(), axes[1].clone())),
        |d| -> (Vec<_>, Vec<_>) {
            d.mask.host.indexed_iter().filter(|pair| *pair.1).map(|((i, j), _)| (i as i64, j as i64)).unzip()
        },
    );
}

/// Pads by three, with the element that `source` names for each position outside a line of some length.
fn plain_pad(d: &Data, source: fn(isize, isize) -> Option<isize>) -> Vec<f32> {
    let [rows, columns] = d.shape.map(|len| len as isize);
    let mut padded = Vec::with_capacity((d.shape[0] + 6) * (d.shape[1] + 6));
    for i in -3..rows + 3 {
        let Some(i) = (if (0..rows).contains(&i) { Some(i) } else { source(i, rows) }) else {
            padded.resize(padded.len() + d.shape[1] + 6, 0.0);
            continue;
        };
        let row = &d.x.values()[i as usize * d.shape[1]..][..d.shape[1]];
        let outside = |j| source(j, columns).map_or(0.0, |j| row[j as usize]);
        padded.extend((-3..0).map(outside));
        padded.extend(row);
        padded.extend((columns..columns + 3).map(outside));
    }
    padded
}

fn join(table: &mut Table) {
    for axis in [0, 1] {
        table.row(
            &format!("concat/{axis}"),
            8,
            move |d| concat([&*d.x, &*d.y], axis),
            move |d| {
                let line = if axis == 0 { d.size } else { d.shape[1] };
                let lines = d.x.values().chunks(line).zip(d.y.values().chunks(line));
                Vec::from_iter(lines.flat_map(<[_; 2]>::from)).concat()
            },
        );
        table.row(
            &format!("roll/{axis}"),
            4,
            move |d| d.x.roll(5, axis),
            move |d| {
                let (line, shift) = if axis == 0 { (d.size, 5 * d.shape[1]) } else { (d.shape[1], 5) };
                Vec::from_iter(
                    d.x.values().chunks(line).flat_map(|x| [&x[line - shift..], &x[..line - shift]]),
                )
                .concat()
            },
        );
        table.row(&format!("diff/{axis}"), 4, move |d| d.x.diff(axis), move |d| d.x.host.diff(1, Axis(axis)));
    }
    table.row("stack/first", 8, |d| stack([&*d.x, &*d.y], 0), |d| [d.x.values(), d.y.values()].concat());
    table.row(
        "stack/last",
        8,
        |d| stack([&*d.x, &*d.y], 2),
        |d| Vec::from_iter(d.x.values().iter().zip(d.y.values()).map(|(&x, &y)| [x, y])).into_flattened(),
    );
    let mut pad = |name: &str, mode: PadMode<f32>, source| {
        table.row(&format!("pad/{name}"), 4, move |d| d.x.pad_with(3, mode), move |d| plain_pad(d, source));
    };
    pad("constant", PadMode::Constant(0.0), |_, _| None);
    pad("edge", PadMode::Edge, |i, len| Some(i.clamp(0, len - 1)));
    pad("reflect", PadMode::Reflect, |i, len| Some(if i < 0 { -i } else { 2 * len - 2 - i }));
    pad("symmetric", PadMode::Symmetric, |i, len| Some(if i < 0 { -1 - i } else { 2 * len - 1 - i }));
    pad("wrap", PadMode::Wrap, |i, len| Some(i.rem_euclid(len)));
}

/// Writes to the array as a vector.
fn flattened(a: &mut Array<f32>, write: impl FnOnce(&mut Array<f32>) -> Result<()>) -> Result<()> {
    let shape = a.shape().to_vec();
    *a = a.reshape([a.size()]).eval()?;
    write(a)?;
    *a = a.reshape(&shape[..]).eval()?;
    Ok(())
}

/// It checks the indices first, since a write that fails must change nothing.
fn plain_put(d: &Data, a: &mut Array2<f32>) {
    let (a, indices) = (a.as_slice_mut().expect("it is row-major"), d.positions.values());
    assert!(indices.iter().all(|&i| (i as usize) < a.len()));
    indices.iter().zip(d.y.values()).for_each(|(&i, &y)| a[i as usize] = y);
}

/// It sums in `f64` and rounds once, as `add_at` promises.
fn plain_add_at<I: Copy + Into<i64>>(a: &mut [f32], indices: &[I], values: &[f32]) {
    let mut sums = Vec::from_iter(a.iter().map(|&a| f64::from(a)));
    indices.iter().zip(values).for_each(|(&i, &y)| sums[i.into() as usize] += f64::from(y));
    a.iter_mut().zip(sums).for_each(|(a, sum)| *a = sum as f32);
}

fn write(table: &mut Table) {
    table.write(
        "set/scalar",
        4,
        |_, a| a.set(s![1.., 1..], 2.0),
        |_, a| a.slice_mut(part![1.., 1..]).fill(2.0),
    );
    table.write("set/array", 8, |d, a| a.set(s![..], &*d.y), |d, a| a.assign(&d.y.host));
    table.write(
        "set/step_2",
        12,
        |d, a| a.set(s![.., ..;2], d.y.slice(s![.., ..;2])),
        |d, a| a.slice_mut(part![.., ..;2]).assign(&d.y.host.slice(part![.., ..;2])),
    );
    table.write(
        "update",
        12,
        |d, a| a.update(|a| a * 0.5 + &*d.y),
        |d, a| a.zip_mut_with(&d.y.host, |a, y| *a = *a * 0.5 + y),
    );
    table.write(
        "update_slice",
        8,
        |_, a| a.update_slice(s![1..], |a| a.slice(s![..-1])),
        |_, a| {
            let above = a.slice(part![..-1, ..]).to_owned();
            a.slice_mut(part![1.., ..]).assign(&above);
        },
    );
    table.write("put/elements", 16, |d, a| flattened(a, |a| a.put(&*d.positions, &*d.y, 0)), plain_put);
    table.write(
        "add_at/elements",
        20,
        |d, a| flattened(a, |a| a.add_at(&*d.positions, &*d.y, 0)),
        |d, a| plain_add_at(a.as_slice_mut().expect("it is row-major"), d.positions.values(), d.y.values()),
    );
    table.write(
        "add_at/few",
        8,
        |d, a| flattened(a, |a| a.add_at(&*d.i32[0], &*d.y, 0)),
        |d, a| plain_add_at(a.as_slice_mut().expect("it is row-major"), d.i32[0].values(), d.y.values()),
    );
    table.write(
        "put/rows",
        8,
        |d, a| a.put(d.indices.slice(s![.., 0]), &*d.y, 0),
        |d, a| {
            picks(d).into_iter().zip(d.y.host.rows()).for_each(|(i, row)| a.row_mut(i).assign(&row));
        },
    );
    table.write(
        "add_at/rows",
        12,
        |d, a| a.add_at(d.indices.slice(s![.., 0]), &*d.y, 0),
        |d, a| {
            let mut sums = a.mapv(f64::from);
            for (i, row) in picks(d).into_iter().zip(d.y.host.rows()) {
                sums.row_mut(i).zip_mut_with(&row, |sum, &y| *sum += f64::from(y));
            }
            a.zip_mut_with(&sums, |a, &sum| *a = sum as f32);
        },
    );
    table.write(
        "add_at/columns",
        12,
        |d, a| a.add_at(d.indices.slice(s![0]), &*d.y, 1),
        |d, a| {
            let rows = a.as_slice_mut().expect("it is row-major").chunks_mut(d.shape[1]);
            for (a, y) in rows.zip(d.y.values().chunks(d.shape[1])) {
                plain_add_at(a, d.indices.values(), y);
            }
        },
    );
}
