//! Arrays past 2^31 and 2^32 elements. Each test takes under 32 GB.

use cuarray::prelude::*;

/// Odd extents whose product is a little past 2^32.
const ROWS: usize = 65_553;
const COLUMNS: usize = 65_537;
const LEN: usize = ROWS * COLUMNS;

/// Positions on both sides of where a 32-bit index wraps, and at both ends.
const PROBES: [usize; 8] =
    [0, 1, (1 << 31) - 1, (1 << 31) + 6, (1 << 32) - 1, 1 << 32, (1 << 32) + 77, LEN - 1];

/// An odd period, so that an index that is wrong by a power of two reads a wrong value.
fn value(position: usize) -> u8 {
    (position % COLUMNS % 251) as u8
}

fn pattern(device: &Device) -> Result<Array<u8>> {
    let row: Vec<_> = (0..COLUMNS).map(value).collect();
    device.array(&row, [COLUMNS])?.broadcast_to([ROWS, COLUMNS]).reshape([LEN]).eval()
}

/// Reads each probe by a plain copy, which no kernel's index has a part in.
fn probe(x: &Array<u8>) -> Result<Vec<u8>> {
    PROBES.iter().map(|&position| x.reshape([LEN]).slice(s![position]).item()).collect()
}

/// Rows of `COLUMNS` that make just under 2^31 elements, the most for 32-bit kernels, just over, and just over 2^32.
const HEIGHTS: [usize; 3] = [32_767, 32_769, ROWS];

/// The row and the column of each position of a matrix.
fn grid(device: &Device, rows: usize, columns: usize) -> Result<[Expr<i64>; 2]> {
    Ok([device.arange(0, rows as i64, 1)?.expand_dims(1), device.arange(0, columns as i64, 1)?.into()])
}

/// A byte that depends on all five low bytes, so that a result of any size is stored in one byte an element.
fn digest(x: Expr<i64>) -> Expr<u8> {
    (&x + (&x >> 8) + (&x >> 16) + (&x >> 24) + (&x >> 32)).astype()
}

/// Evaluates `found`, and compares every element on the device.
#[track_caller]
fn assert_everywhere(found: Expr<u8>, wanted: Expr<u8>, rows: usize) -> Result<()> {
    let found = found.eval()?;
    let wrong = found.reshape((rows, -1)).not_equal(wanted).count_nonzero(..).item()?;
    assert_eq!(wrong, 0, "of shape {:?}", found.shape());
    Ok(())
}

tests! {
    #[large]
    fn maps_takes_and_folds_on_both_sides_of_each_width(device) {
        let table = device.array(&Vec::from_iter((0..=255_u8).rev()), [256])?;
        for rows in HEIGHTS {
            let [row, column] = grid(device, rows, COLUMNS)?;
            let values = ((&row + &column) & 255).astype::<u8>();
            let x = values.eval()?;
            assert_everywhere(table.take(&x, 0), !&values, rows)?;
            let mut counts = vec![(rows * (COLUMNS / 256)) as i64; 256];
            (0..rows).for_each(|row| counts[row % 256] += 1);
            assert_eq!(x.reshape(-1).bincount(256).to_vec()?, counts, "{rows} rows");
            assert_eq!(x.sum(..).item()? as i64, counts.iter().zip(0..).map(|(count, value)| count * value).sum(), "{rows} rows");
        }
    }

    #[large]
    fn pairs_on_both_sides_of_each_width(device) {
        for rows in HEIGHTS {
            let [row, column] = grid(device, rows, COLUMNS)?;
            let points = |place: &Expr<i64>| place.astype::<f32>().reshape((-1, 1)).pad([(0, 0), (1, 1)]).eval();
            let distances = cdist(points(&row)?, points(&column)?, Metric::Cityblock);
            assert_everywhere(digest(distances.astype()), digest((row - column).abs()), rows)?;
        }
    }

    #[large]
    fn scans_on_both_sides_of_each_width(device) {
        for rows in HEIGHTS {
            let ([row, column], ones) = (grid(device, rows, COLUMNS)?, device.ones::<bool>([rows, COLUMNS])?);
            assert_everywhere(digest(ones.reshape(-1).cumsum(0)), digest(&row * COLUMNS as i64 + &column + 1), rows)?;
            assert_everywhere(digest(ones.cumsum(0)), digest(row + 1), rows)?;
        }
    }

    #[large]
    fn sorts_on_both_sides_of_each_width(device) {
        for repeats in HEIGHTS.map(|rows| rows * COLUMNS / 251) {
            // 44 undoes 97, modulo 251.
            let period = device.array(&Vec::from_iter((0..251).map(|i| (i * 97 % 251) as u8)), [251])?;
            let x = period.broadcast_to([repeats, 251]).reshape(-1).eval()?;
            let [value, repeat] = grid(device, 251, repeats)?;
            assert_everywhere(digest(x.argsort(0)), digest(repeat * 251 + &value * 44 % 251), 251)?;
            // Two bytes take two passes.
            assert_everywhere((x.astype::<u16>() * 257).sort(0).astype(), value.astype(), 251)?;
        }
    }

    #[large]
    fn segments(device) {
        let x = pattern(device)?;
        let mut counts = vec![0; 251];
        (0..COLUMNS).for_each(|column| counts[value(column) as usize] += ROWS as i64);
        assert_eq!(x.bincount(251).to_vec()?, counts);
        assert_eq!(x.less(251).bincount(2).to_vec()?, [0, LEN as i64]);
        assert_eq!(ndimage::sum_labels(x.less(251), &Regions::up_to(x.less(251), 4))?.to_vec()?, [LEN as f64, 0.0, 0.0, 0.0]);
    }

    #[large]
    fn components(device) {
        // Stripes that run the whole height, in enough rows for 64-bit indices.
        let row = device.array(&Vec::from_iter((0..COLUMNS).map(value)), [COLUMNS])?;
        let (labels, count) = ndimage::label(row.broadcast_to([ROWS / 4, COLUMNS]))?;
        let expected = Vec::from_iter((0..COLUMNS).map(|x| if value(x) == 0 { 0 } else { x as i32 / 251 + 1 }));
        assert_eq!(count, COLUMNS.div_ceil(251));
        assert!(labels.equal(device.array(&expected, [COLUMNS])?).all(..).item()?);
    }

    #[large]
    fn map(device) {
        let mut x = pattern(device)?;
        assert_eq!(probe(&x)?, PROBES.map(value));
        assert_eq!(probe(&(x.flip(0) + 1).eval()?)?, PROBES.map(|at| value(LEN - 1 - at) + 1));
        let transposed = PROBES.map(|at| value(at % ROWS * COLUMNS + at / ROWS) + 1);
        assert_eq!(probe(&(x.reshape([ROWS, COLUMNS]).t() + 1).eval()?)?, transposed);
        x.update(|x| x + 2)?;
        assert_eq!(probe(&x)?, PROBES.map(|at| value(at) + 2));
    }

    #[large]
    fn reduce(device) {
        let mut x = pattern(device)?;
        x.set(s![-1], 255)?;
        let extra = u64::from(255 - value(LEN - 1));
        let mut columns: Vec<_> = (0..COLUMNS).map(|at| u64::from(value(at)) * ROWS as u64).collect();
        let mut rows = vec![columns.iter().sum::<u64>() / ROWS as u64; ROWS];
        columns[COLUMNS - 1] += extra;
        rows[ROWS - 1] += extra;
        assert_eq!(x.sum(..).item()?, rows.iter().sum::<u64>());
        assert!(x.reshape([ROWS, COLUMNS]).sum(0).to_vec()? == columns, "the column sums differ");
        assert!(x.reshape([ROWS, COLUMNS]).sum(1).to_vec()? == rows, "the row sums differ");
    }

    #[large]
    fn argmax(device) {
        let mut x = device.zeros::<u8>([LEN])?;
        for position in [LEN - 1, (1 << 32) + 77, (1 << 31) + 6] {
            x.set(s![position], 1)?;
            assert_eq!(x.argmax(..).item()?, position as i64);
        }
        assert_eq!(x.slice(s![..(1_usize << 31) + 7]).argmax(..).item()?, 2_147_483_654);
    }

    #[large]
    fn take_and_put(device) {
        let mut x = pattern(device)?;
        assert_eq!(x.take(PROBES, 0).to_vec()?, PROBES.map(value));
        assert_eq!(probe(&x.roll(5, 0).eval()?)?, PROBES.map(|at| value((at + LEN - 5) % LEN)));
        x.put(PROBES, device.arange(1, 9, 1)?, 0)?;
        assert_eq!(probe(&x)?, [1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!(x.reshape([ROWS, COLUMNS]).take([-1], 0).slice(s![0, -1]).item()?, 8);
    }
}
