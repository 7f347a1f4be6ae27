//! Writes a variant's source: its constants and nests, ahead of a hand-written kernel. `kernels/nest.cuh` says what
//! a nest must provide.

use std::fmt::{self, Display, Formatter};

use super::form::{Class, Form};
use super::recipe::{Strategy, Variant};
use super::tuning::THREADS;
use crate::dtype::DType;
use crate::op::Reducer;
use crate::plan::Role;
use crate::program::{Action, Instr, Reg};

macro_rules! headers {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

/// The name and text of each file in `kernels/`.
pub(super) const HEADERS: &[(&str, &str)] = headers![
    "types.cuh" "tuple.cuh" "index.cuh" "vector.cuh" "operand.cuh" "ops.cuh" "nest.cuh" "reducers.cuh" "collective.cuh"
    "pairwise/tile.cuh" "pairwise/store.cuh" "pairwise/turn.cuh" "pairwise/fold.cuh" "pairwise/few.cuh" "pairwise/general.cuh"
    "pairwise/totals.cuh" "pairwise/direct.cuh" "pairwise/fragments.cuh" "pairwise/ring.cuh"
    "pairwise/multiply.cuh" "pairwise/mend.cuh" "pairwise/product.cuh"
    "map/linear.cuh" "map/staged.cuh"
    "reduce/short.cuh" "reduce/rows.cuh" "reduce/columns.cuh"
    "scan/prefix.cuh" "scan/look_back.cuh" "scan/rows.cuh" "scan/columns.cuh" "scan/compact.cuh"
    "order/statistics.cuh" "order/keys.cuh" "order/network.cuh" "order/select.cuh" "order/digits.cuh" "order/radix.cuh"
    "segment/tallies.cuh" "segment/cells.cuh" "segment/table.cuh" "segment/fold.cuh"
    "components/forest.cuh" "components/label.cuh"
];

impl Strategy {
    fn file(self) -> &'static str {
        match self {
            Self::MapLinear => "map/linear",
            Self::MapStaged => "map/staged",
            Self::ReduceShort => "reduce/short",
            Self::ReduceRows => "reduce/rows",
            Self::ReduceColumns => "reduce/columns",
            Self::PairwiseFew => "pairwise/few",
            Self::PairwiseGeneral => "pairwise/general",
            Self::PairwiseDirect => "pairwise/direct",
            Self::PairwiseProduct => "pairwise/product",
            Self::Segment => "segment/fold",
            Self::ScanRows => "scan/rows",
            Self::ScanColumns => "scan/columns",
            Self::ScanCompact => "scan/compact",
            Self::OrderNetwork => "order/network",
            Self::OrderSelect => "order/select",
            Self::OrderDigits => "order/digits",
            Self::OrderRadix => "order/radix",
            Self::Components => "components/label",
        }
    }

    /// The kernel's name, as profilers show it.
    pub fn entry(self) -> String {
        format!("cuarray_{}", self.file().replace('/', "_"))
    }
}

pub(super) struct Source<'a> {
    pub variant: &'a Variant<'a>,
    /// The size that the host gives `Params`, for the compiler to check.
    pub argument_bytes: usize,
}

impl Display for Source<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let variant = self.variant;
        let width = if variant.wide { 64 } else { 32 };
        writeln!(f, "#include \"types.cuh\"\nusing Index = u{width};\nusing Offset = i{width};")?;
        writeln!(f, "#define KERNEL_NAME {}", variant.strategy.entry())?;
        let shared =
            [("THREADS", THREADS), ("MIN_BLOCKS", variant.resident_blocks), ("FAULTS", variant.faults())];
        for (name, value) in shared.iter().chain(&variant.constants) {
            writeln!(f, "constexpr int {name} = {value};")?;
        }
        writeln!(f, "#include \"{}\"", if variant.epilogue.is_some() { "reducers.cuh" } else { "nest.cuh" })?;
        write_nest(f, "Body", &variant.body)?;
        if let Some(epilogue) = &variant.epilogue {
            write_nest(f, "Epilogue", epilogue)?;
            writeln!(f, "using Folds = {};", reducers(&variant.body, variant.ordered))?;
            if let Some(last) = &variant.last {
                write_nest(f, "Final", last)?;
                writeln!(
                    f,
                    "#define FOLDS_AGAIN\nusing FoldsAgain = {};",
                    reducers(epilogue, variant.ordered)
                )?;
            }
        }
        writeln!(f, "#include \"{}.cuh\"", variant.strategy.file())?;
        writeln!(f, "static_assert(sizeof(Params) == {});", self.argument_bytes)
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn reducers(form: &Form, ordered: bool) -> String {
    let folds = form.nest.program.iter().filter_map(|instr| match instr.action {
        Action::Fold { reducer, .. } => Some(reducer_type(reducer, instr.dtype, ordered)),
        _ => None,
    });
    format!("Reducers<{}>", list(folds))
}

fn reducer_type(reducer: Reducer, dtype: DType, ordered: bool) -> String {
    let is_max = matches!(reducer, Reducer::Max | Reducer::ArgMax);
    match reducer {
        // This declares it; `kernels/order/statistics.cuh` defines it.
        Reducer::Order(statistic) => format!("struct Order{statistic:?}"),
        Reducer::ArgMin | Reducer::ArgMax => format!("Located<{is_max}, true, {ordered}, {dtype}>"),
        _ if reducer.takes_position(dtype) => format!("Located<{is_max}, false, {ordered}, {dtype}>"),
        Reducer::Min | Reducer::Max => format!("Extremum<{is_max}, {dtype}>"),
        Reducer::PowerNorm(order) => format!("PowerNorm<{}, {dtype}>", order.get()),
        Reducer::Sum | Reducer::Product | Reducer::Deviance | Reducer::Norm => {
            format!("{reducer:?}<{dtype}>")
        }
    }
}

/// The bytes of a reducer's `State` in `kernels/reducers.cuh`, at most.
pub(super) fn state_bytes(reducer: Reducer, dtype: DType, wide: bool) -> usize {
    let value = dtype.size().max(4);
    match reducer {
        _ if reducer.takes_position(dtype) && (wide || dtype.real().size() == 8) => value.max(8) + 8,
        _ if reducer.takes_position(dtype) => value + 4,
        Reducer::Sum | Reducer::Product => dtype.widest().size(),
        Reducer::Deviance if dtype == DType::F32 && !wide => 24,
        Reducer::Deviance => 32,
        Reducer::Norm | Reducer::PowerNorm(_) if dtype == DType::F64 => 24,
        Reducer::Norm | Reducer::PowerNorm(_) => 8,
        _ => value,
    }
}

fn write_nest(f: &mut Formatter<'_>, name: &str, form: &Form) -> fmt::Result {
    let (nest, program) = (form.nest, &form.nest.program);
    let (outer, inner) = (form.outer, nest.extents.len() - form.outer);
    writeln!(
        f,
        "struct {name} {{\n    using Loops = Space<{outer}, {inner}, {}, {}>;",
        form.lanes, form.breaks
    )?;
    let mut shares = Vec::new();
    for (k, (operand, Class { access, flat, aligned })) in nest.operands.iter().zip(&form.classes).enumerate()
    {
        let (dtype, base) = (operand.dtype, if operand.role == Role::Position { ", i64" } else { "" });
        writeln!(
            f,
            "    using O{k} = Operand<{dtype}, Loops, Access::{access:?}, {flat}, {aligned}{base}>;"
        )?;
        match operand.role {
            Role::Load => shares.push(format!("O{k}::Loaded")),
            Role::Position => shares.push(format!("O{k}::Positions")),
            Role::Store => {}
        }
    }
    let outputs =
        || program.iter().filter(|instr| matches!(instr.action, Action::Store { .. } | Action::Fold { .. }));
    writeln!(f, "    using Loaded = Tuple<{}>;", shares.join(", "))?;
    writeln!(
        f,
        "    using Outputs = Tuple<{}>;",
        list(outputs().map(|instr| format!("Item<{}>", instr.dtype)))
    )?;
    writeln!(
        f,
        "    Loops space;\n    Tuple<{}> operands;",
        list((0..nest.operands.len()).map(|k| format!("O{k}")))
    )?;
    for (k, scalar) in nest.scalars.iter().enumerate() {
        writeln!(f, "    alignas(8) {} scalar{k};", scalar.dtype())?;
    }
    write_loads(f, form)?;

    writeln!(f, "    template <class Reader, class Folded>")?;
    writeln!(f, "    __forceinline__ Outputs compute(Reader read, Folded folded, Faults& faults) const {{")?;
    write_values(f, form, |_| true)?;
    let register = |reg: Option<Reg>| reg.map_or("0".into(), |reg| format!("r{reg}"));
    writeln!(f, "        Outputs outputs;")?;
    for (k, instr) in outputs().enumerate() {
        let (value, key, skip) = match instr.action {
            Action::Fold { value, skip, key, .. } => (value, key, skip),
            Action::Store { value, index, .. } => (value, index, None),
            _ => continue,
        };
        writeln!(f, "        get<{k}>(outputs) = {{r{value}, {}, {}}};", register(key), register(skip))?;
    }
    writeln!(f, "        return outputs;\n    }}")?;

    writeln!(
        f,
        "    template <bool STREAMING> __forceinline__ void write(const Row& row, Cursor at, const Outputs* outputs) const {{"
    )?;
    for (k, instr) in outputs().enumerate() {
        if let Action::Store { operand, .. } = instr.action {
            let [index, value] = ["key", "value"]
                .map(|field| format!("[&](int lane) {{ return get<{k}>(outputs[lane]).{field}; }}"));
            writeln!(
                f,
                "        get<{operand}>(operands).write<STREAMING>(space, row.origin{operand}, at, {index}, {value});"
            )?;
        }
    }
    writeln!(f, "    }}\n}};")
}

/// `row`, `fetch` and `settle`.
fn write_loads(f: &mut Formatter<'_>, form: &Form) -> fmt::Result {
    let program = &form.nest.program;
    // For each instruction, whether its value is the same all along the inner axes.
    let mut fixed: Vec<bool> = Vec::new();
    for instr in program {
        let stays = match instr.action {
            Action::Load { operand, .. } | Action::Position { operand, .. } => {
                form.classes[operand as usize].is_fixed()
            }
            other => !matches!(other, Action::Folded { .. }),
        };
        fixed.push(stays && instr.action.inputs().all(|reg| fixed[reg as usize]));
    }
    let accesses = || {
        program.iter().enumerate().filter_map(|(reg, instr)| match instr.action {
            Action::Load { operand, index } => Some((reg, operand, index, "fetch")),
            Action::Position { operand, index } => Some((reg, operand, index, "positions")),
            Action::Store { operand, .. } => Some((reg, operand, None, "")),
            _ => None,
        })
    };
    let call = |k: u16, method: &str| {
        format!("get<{k}>(loaded) = get<{k}>(operands).{method}(space, row.origin{k}, at, ")
    };

    writeln!(f, "    struct Row {{\n        Loaded loaded;")?;
    for (_, k, ..) in accesses() {
        writeln!(f, "        O{k}::Base origin{k};")?;
    }
    writeln!(f, "    }};\n    __forceinline__ Row row(Index outer) const {{")?;
    writeln!(
        f,
        "        Row row = {{}};\n        [[maybe_unused]] Loaded& loaded = row.loaded;\n        [[maybe_unused]] const Cursor at = {{0, 1}};"
    )?;
    for (reg, k, index, method) in accesses() {
        write!(f, "        row.origin{k} = get<{k}>(operands).origin(space, outer, ")?;
        write_indexer(f, form, index.filter(|&index| fixed[index as usize]))?;
        writeln!(f, "(0));")?;
        if fixed[reg] && !method.is_empty() {
            writeln!(f, "        {}NoIndex{{}});", call(k, method))?;
        }
    }
    writeln!(f, "        return row;\n    }}")?;

    writeln!(
        f,
        "    __forceinline__ Loaded fetch(const Row& row, Cursor at) const {{\n        Loaded loaded = row.loaded;"
    )?;
    let mut unsettled = Vec::new();
    for (reg, k, index, method) in accesses().filter(|&(reg, .., method)| !fixed[reg] && !method.is_empty()) {
        let index = index.filter(|&index| !fixed[index as usize]);
        // What an index is made from has to settle early.
        let needed = index.map(|index| needed_for(program, index));
        for (_, earlier) in
            unsettled.extract_if(.., |(reg, _)| needed.as_ref().is_some_and(|needed| needed[*reg]))
        {
            writeln!(f, "        get<{earlier}>(loaded).settle();")?;
        }
        write!(f, "        {}", call(k, method))?;
        write_indexer(f, form, index)?;
        writeln!(f, ");")?;
        unsettled.push((reg, k));
    }
    writeln!(f, "        return loaded;\n    }}\n    static __forceinline__ void settle(Loaded& loaded) {{")?;
    for (_, k) in unsettled {
        writeln!(f, "        get<{k}>(loaded).settle();")?;
    }
    writeln!(f, "    }}")
}

/// A function from a lane to the index of a `take`.
fn write_indexer(f: &mut Formatter<'_>, form: &Form, index: Option<Reg>) -> fmt::Result {
    let Some(index) = index else { return write!(f, "NoIndex{{}}") };
    let needed = needed_for(&form.nest.program, index);
    writeln!(
        f,
        "[&](int lane) {{\n        const Lane<Loaded> read{{loaded, lane, true}};\n        Faults faults;"
    )?;
    write_values(f, form, |reg| needed[reg])?;
    write!(f, "        return r{index}; }}")
}

/// Marks the instructions that compute `result` from what has been loaded.
fn needed_for(program: &[Instr], result: Reg) -> Vec<bool> {
    let mut needed = vec![false; program.len()];
    needed[result as usize] = true;
    for (reg, instr) in program.iter().enumerate().rev() {
        if needed[reg] && !matches!(instr.action, Action::Load { .. } | Action::Position { .. }) {
            instr.action.inputs().for_each(|input| needed[input as usize] = true);
        }
    }
    needed
}

/// A statement for each wanted instruction that has a value.
fn write_values(f: &mut Formatter<'_>, form: &Form, wanted: impl Fn(usize) -> bool) -> fmt::Result {
    let program = &form.nest.program;
    for (reg, &Instr { dtype, action }) in program.iter().enumerate().filter(|(reg, _)| wanted(*reg)) {
        let value = match action {
            Action::Load { operand, .. } | Action::Position { operand, .. } => {
                format!("read.template operand<{operand}>()")
            }
            Action::Scalar { scalar } => format!("scalar{scalar}"),
            Action::Apply { op, args } => {
                let input = program[args[0] as usize].dtype;
                let body = op.custom.unwrap_or((op.arm)(input).ok_or(fmt::Error)?.cuda);
                let parameters = list(op.parameters.iter().map(|name| format!("{input} {name}")));
                let args = list(args[..op.parameters.len()].iter().map(|arg| format!("r{arg}")));
                format!("[]({parameters}) -> {dtype} {{ using T = {input}; return {body}; }}({args})")
            }
            Action::Cast { value } => format!("cast<{dtype}>(r{value})"),
            Action::Select { condition, then, otherwise } => format!("r{condition} ? r{then} : r{otherwise}"),
            Action::Bound { index, extent, fault: None } => format!("faults.bound<-1>(r{index}, r{extent})"),
            Action::Bound { index, extent, fault: Some(word) } => {
                // The garbage in a pack's spare lanes is no fault.
                let guard = if form.varies[index as usize] { "!read.live ? 0 : " } else { "" };
                format!("faults.bound<{word}>({guard}r{index}, r{extent})")
            }
            Action::Folded { fold } => format!("get<{fold}>(folded)"),
            Action::Fold { .. } | Action::Store { .. } => continue,
        };
        writeln!(f, "        const {dtype} r{reg} = {value};")?;
    }
    Ok(())
}
