//! Plans `kernels/map/staged.cuh`.

use crate::cuda::form::{Access, Class, Form, Loops, vector_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, floor_power_of_two};
use crate::layout::Dims;
use crate::plan::{Nest, Operand, Role};

/// The data in a large tile, and the shared memory that it takes with its padding.
const TILE_BYTES: usize = 32 << 10;
const PADDED_BYTES: usize = 36 << 10;

/// Matrices smaller than this lie in so few lines that the L1 cache transposes them.
const MIN_MATRIX: usize = 1024;

/// The axis along which the largest transposed input lies, if staging it would pay.
pub(super) fn transposed_axis(nest: &Nest) -> Option<usize> {
    let last = nest.extents.len() - 1;
    let across =
        nest.operands.iter().filter(|operand| operand.role == Role::Load && operand.strides[last].abs() > 1);
    let operand = across.max_by_key(|operand| operand.footprint(&nest.extents))?;
    let axis = *nest.memory_order(Some(operand)).last()?;
    let is_plain =
        |operand: &Operand| operand.pitch == 0 && (operand.role != Role::Store || operand.strides[last] == 1);
    let pays = is_staged(operand, axis) && nest.extents[axis] * nest.extents[last] >= MIN_MATRIX;
    (pays && nest.operands.iter().all(is_plain)).then_some(axis)
}

fn is_staged(operand: &Operand, axis: usize) -> bool {
    let across = operand.strides[operand.strides.len() - 1];
    operand.role == Role::Load && (1..across.abs()).contains(&operand.strides[axis].abs())
}

/// A block's share of a matrix, in elements. The kernel's `Params` explains the fields.
struct Tile {
    height: usize,
    width: usize,
    pitch: usize,
    gap: usize,
    /// The further columns that it reads.
    margin: usize,
    line_packs: usize,
}

/// What a tile must fit.
struct Matrix {
    rows: usize,
    columns: usize,
    /// The output's stride between rows.
    row_stride: isize,
    lanes: usize,
    /// The multiple of elements at which output packs start.
    align: usize,
    /// Whether some rows start elsewhere.
    skewed: bool,
    /// The elements that shared memory has room for.
    capacity: usize,
}

impl Matrix {
    /// Whole rows. A power of two of packs keeps every thread busy in every round.
    fn flat_tile(&self) -> Tile {
        let Self { rows, columns, lanes, align, capacity, .. } = *self;
        let packs = (capacity * TILE_BYTES / PADDED_BYTES).min(capacity - 3 * align) / columns / lanes;
        let height = share(rows, if packs > 8 { packs / 8 * 8 } else { packs } * lanes, lanes);
        let line_packs = (height * columns + if self.skewed { align - 1 } else { 0 }).div_ceil(lanes);
        Tile { height, width: columns, pitch: columns, gap: 0, margin: 0, line_packs }
    }

    /// Runs of a few cache lines each way.
    fn square_tile(&self) -> Tile {
        let Self { rows, columns, lanes, align, skewed, capacity, .. } = *self;
        let height = share(
            rows,
            floor_power_of_two(capacity.isqrt()).min(16 * if skewed { lanes.max(2) } else { lanes }),
            lanes,
        )
        .min(rows);
        // Each row has room for the margin, for matching the output's alignment, and for its share of the gaps.
        let (margin, padding) = if skewed { (align - 1, 2 * align + 1) } else { (0, 1) };
        let room = (capacity - 3 * align) / height - padding;
        let widest =
            if skewed && room > 4 * align { room - room % (4 * align) } else { floor_power_of_two(room) };
        let width = share(columns + margin, widest, align);
        let pitch =
            width + if skewed { align + self.row_stride.rem_euclid(align as isize) as usize } else { 0 };
        let gap = if pitch.is_multiple_of(2) { lanes } else { 0 };
        Tile { height, width, pitch, gap, margin, line_packs: width / lanes }
    }
}

/// The length of a tile's side: at most `most`, and even shares of `extent` if there are few.
fn share(extent: usize, most: usize, multiple: usize) -> usize {
    match extent.div_ceil(most) {
        parts @ ..=4 => extent.div_ceil(parts).next_multiple_of(multiple).min(most),
        _ => most,
    }
}

pub(super) fn prepare(body: &mut Nest, axis: usize) -> Recipe<'_> {
    let last = body.extents.len() - 1;
    let (rows, columns) = (body.extents[axis], body.extents[last]);
    let batch: Dims = (0..last).filter(|&other| other != axis).collect();
    let [axis, ..] = body.regroup([&batch, &[axis], &[last]]);
    let body = &*body;
    let inputs = || body.operands.iter().filter(|operand| is_staged(operand, axis));
    let output = super::first_store(body);
    let row_stride = body.operands[output].strides[axis];

    let (cost, element_bytes) =
        (tuning::cost(body), inputs().map(|operand| operand.dtype.size()).sum::<usize>());
    let lanes = vector_lanes(body)
        .min(tuning::max_unrolled(cost))
        .min(floor_power_of_two(TILE_BYTES / element_bytes / 256));
    let is_short = columns * 4 * lanes * element_bytes <= TILE_BYTES && !columns.is_multiple_of(8 * lanes);
    let flat = is_short && row_stride == columns as isize;
    let loops = Loops::new(if flat { axis } else { axis + 1 });
    // Rows that start on whole sectors gain up to 10%, where the tile has room for the wider margin.
    let align = if flat || lanes * element_bytes > 16 { lanes } else { 2 * lanes };
    let skewed = !Form::new(body, loops, lanes).classes[output].is_vector_store()
        || (!flat && row_stride % align as isize != 0);
    // Small tiles let more blocks overlap their two halves; large ones waste less at ragged edges.
    let is_large = skewed || element_bytes > 16 || (flat && columns > 64);
    let capacity = PADDED_BYTES / if is_large { 1 } else { 2 } / element_bytes;
    let matrix = Matrix { rows, columns, row_stride, lanes, align, skewed, capacity };
    let Tile { height, width, pitch, gap, margin, line_packs } =
        if flat { matrix.flat_tile() } else { matrix.square_tile() };

    let is_dense = inputs().all(|operand| operand.strides[axis] == 1);
    let read_lanes = if is_dense { lanes.min(rows.next_power_of_two()) } else { 1 };
    let read_aligned = inputs().all(|operand| {
        let starts = operand.strides[..axis].iter().chain([&operand.offset, &operand.strides[axis + 1]]);
        starts.into_iter().all(|start| start % read_lanes as isize == 0)
    });
    // Longer stretches waste less of the sectors at their ends, though bytes gain nothing from them.
    let stretch = if (read_aligned && !skewed) || read_lanes == 16 { 8 } else { 16 } * lanes;
    let readers = height.next_power_of_two().min(stretch).div_ceil(read_lanes);

    let mut form = Form::new(body, Loops { skewed, ..loops }, lanes);
    for (_, class) in
        body.operands.iter().zip(&mut form.classes).filter(|(operand, _)| is_staged(operand, axis))
    {
        *class = Class { access: Access::Staged, flat: true, aligned: true };
    }
    // Only loads from global memory need to be in flight together.
    let loads_directly =
        form.operands(Role::Load).any(|(_, class)| !matches!(class.access, Access::Staged | Access::Same));
    let unroll = if loads_directly {
        tuning::packs_in_flight(&form, tuning::LOAD_REGISTER_BYTES, cost).min(4)
    } else {
        1
    };
    let resident_blocks = tuning::resident_blocks(form.register_bytes() * unroll, cost);

    let matrices = body.size() / (rows * columns);
    let reach =
        (matrices * (rows + height)).max(if flat { rows + height } else { 1 } * columns + PADDED_BYTES * 2);
    let mut recipe = Recipe::new(Strategy::MapStaged, form, None, reach);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("TILE", capacity),
        ("OUTPUT", output),
        ("FLAT", flat.into()),
        ("SKEWED", skewed.into()),
        ("ALIGN", align),
        ("READ_LANES", read_lanes),
        ("READ_ALIGNED", read_aligned.into()),
    ]);
    // Neighbouring tiles share sectors at their edges, and the shorter side brings them closer in time.
    let [down, across] = [rows.div_ceil(height), (columns + margin).div_ceil(width)];
    recipe.geometry.extend([rows, columns, height, width, pitch, gap].map(Field::Index));
    recipe.geometry.extend([
        Field::Divisor(down * across),
        Field::Divisor(down.min(across)),
        Field::Index((down < across).into()),
    ]);
    recipe.geometry.extend([
        Field::Divisor(width + margin),
        Field::Index(readers.ilog2() as usize),
        Field::Divisor(line_packs),
    ]);
    recipe.grid[0] = matrices * down * across;
    recipe
}
