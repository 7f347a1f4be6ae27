//! Plans `kernels/map/staged.cuh`.

use crate::cuda::form::{Access, Class, Form, Loops, vector_lanes};
use crate::cuda::recipe::{Field, Recipe, Strategy};
use crate::cuda::tuning::{self, floor_power_of_two, knob};
use crate::layout::Dims;
use crate::plan::{Nest, Operand, Role};

/// Shared memory for a block's tiles, padding included.
const TILE_BYTES: usize = 36 << 10;

/// Matrices smaller than this lie in so few lines that the L1 cache transposes them.
const MIN_MATRIX: usize = 1024;

/// The axis along which the largest transposed input lies, if staging it would pay.
pub(super) fn transposed_axis(nest: &Nest) -> Option<usize> {
    let last = nest.extents.len() - 1;
    let across =
        nest.operands.iter().filter(|operand| operand.role == Role::Load && operand.strides[last].abs() > 1);
    let operand = across.max_by_key(|operand| operand.footprint(&nest.extents))?;
    let axis = *nest.memory_order(Some(operand)).last()?;
    let is_plain = |operand: &Operand| {
        operand.choices == 1 && (operand.role != Role::Store || operand.strides[last] == 1)
    };
    (is_staged(operand, axis)
        && nest.extents[axis] * nest.extents[last] >= MIN_MATRIX
        && nest.operands.iter().all(is_plain))
    .then_some(axis)
}

fn is_staged(operand: &Operand, axis: usize) -> bool {
    let across = operand.strides[operand.strides.len() - 1];
    operand.role == Role::Load && (1..across.abs()).contains(&operand.strides[axis].abs())
}

pub(super) fn prepare(body: &mut Nest, axis: usize) -> Recipe<'_> {
    let last = body.extents.len() - 1;
    let (rows, columns) = (body.extents[axis], body.extents[last]);
    let batch: Dims = (0..last).filter(|&other| other != axis).collect();
    let [axis, ..] = body.regroup([&batch, &[axis], &[last]]);
    let body = &*body;
    let inputs = || body.operands.iter().filter(|operand| is_staged(operand, axis));
    let output = body.operands.iter().position(|operand| operand.role == Role::Store).unwrap_or(0);
    let row_stride = body.operands[output].strides[axis];

    let cost = tuning::cost(body);
    let element_bytes: usize = inputs().map(|operand| operand.dtype.size()).sum();
    let capacity = knob("stage_bytes", TILE_BYTES) / element_bytes;
    let lanes = vector_lanes(body).min(tuning::max_unrolled(cost)).min(floor_power_of_two(capacity / 256));

    // Whole rows if they are short; otherwise runs of a few lines each way.
    let flat = row_stride == columns as isize
        && columns * (knob("flat_packs", 4) * lanes) + 3 * lanes <= capacity
        && !columns.is_multiple_of(8 * lanes);
    let share = |extent: usize, most: usize| match extent.div_ceil(most) {
        parts @ ..=4 => extent.div_ceil(parts).next_multiple_of(lanes).min(most),
        _ => most,
    };
    let loops = Loops::new(if flat { axis } else { axis + 1 });
    let skewed = !Form::new(body, loops, lanes).classes[output].is_vector_store();
    let room = capacity - 3 * lanes;
    let (height, width, pitch, gap) = if flat {
        let most = room / columns / lanes;
        (share(rows, if most > 8 { most / 8 * 8 } else { most } * lanes), columns, columns, 0)
    } else {
        let tallest = floor_power_of_two(capacity.isqrt()).min(knob("stage_packs", 16) * lanes);
        let height = share(rows, tallest).min(rows);
        // Each row has room for the margin, for matching the output's alignment, and for its share of the gaps.
        let padding = if skewed { 2 * lanes } else { 0 } + 1;
        let widest = room / height - padding;
        let widest = if skewed && widest > 4 * lanes {
            widest - widest % (4 * lanes)
        } else {
            floor_power_of_two(widest)
        };
        let width = share(columns + if skewed { lanes - 1 } else { 0 }, widest);
        let pitch = width + if skewed { lanes + row_stride.rem_euclid(lanes as isize) as usize } else { 0 };
        (height, width, pitch, if pitch.is_multiple_of(2) { lanes } else { 0 })
    };
    let margin = if skewed && !flat { lanes - 1 } else { 0 };
    let tiles = [rows.div_ceil(height), (columns + margin).div_ceil(width)];
    let line_packs = if flat { (height * columns + lanes - 1).div_ceil(lanes) } else { width / lanes };

    let is_dense = inputs().all(|operand| operand.strides[axis] == 1);
    let read_lanes = if is_dense { lanes.min(rows.next_power_of_two()) } else { 1 };
    let starts = |operand: &Operand| {
        (0..=axis + 1)
            .filter(|&other| other != axis)
            .fold(operand.offset, |bits, other| bits | operand.strides[other])
    };
    let read_aligned = inputs().all(|operand| starts(operand) & (read_lanes as isize - 1) == 0);
    let readers =
        height.div_ceil(read_lanes).next_power_of_two().min(knob("readers", 8) * lanes / read_lanes);

    let mut form = Form::new(body, Loops { skewed, ..loops }, lanes);
    for (operand, class) in body.operands.iter().zip(&mut form.classes) {
        if is_staged(operand, axis) {
            *class = Class { access: Access::Staged, flat: true, aligned: true };
        }
    }
    let direct =
        form.operands(Role::Load).any(|(_, class)| !matches!(class.access, Access::Staged | Access::Same));
    let unroll =
        if direct { knob("stage_unroll", 4).min(floor_power_of_two(128 / form.register_bytes())) } else { 1 };
    let unroll = unroll.min(tuning::max_unrolled(cost) / lanes);
    let resident_blocks = tuning::resident_blocks(form.register_bytes() * unroll, cost);

    let matrices = body.size() / (rows * columns);
    let reach = (matrices * (rows + height))
        .max((if flat { rows + height } else { 1 }) * columns + 2 * capacity + 8192);
    let mut recipe = Recipe::new(Strategy::MapStaged, form, None, reach);
    recipe.variant.resident_blocks = resident_blocks;
    recipe.variant.constants.extend([
        ("UNROLL", unroll),
        ("TILE", capacity),
        ("OUTPUT", output),
        ("FLAT", flat.into()),
        ("SKEWED", skewed.into()),
        ("READS", knob("reads", 4)),
        ("READ_LANES", read_lanes),
        ("READ_ALIGNED", read_aligned.into()),
    ]);
    // Neighbouring tiles share sectors at their edges, and the shorter side brings them closer in time.
    let down_first = tiles[0] < tiles[1];
    recipe.geometry.extend([rows, columns, height, width, pitch, gap].map(Field::Index));
    recipe.geometry.extend([
        Field::Divisor(tiles[0] * tiles[1]),
        Field::Divisor(tiles[0].min(tiles[1])),
        Field::Index(down_first.into()),
    ]);
    recipe.geometry.extend([
        Field::Divisor(width + margin),
        Field::Index(readers.ilog2() as usize),
        Field::Divisor(line_packs),
    ]);
    recipe.grid[0] = matrices * tiles[0] * tiles[1];
    recipe
}
