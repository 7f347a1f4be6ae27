//! Compiles kernels with the real NVRTC, which needs no GPU. Run with `cargo test --lib -- --ignored`.

use std::collections::HashSet;
use std::sync::LazyLock;

use rayon::prelude::*;

use super::nvrtc::Nvrtc;
use super::recipe::{Arguments, Context, Strategy};
use super::source::{HEADERS, Source};
use super::tuning::Card;
use crate::dtype::DType;
use crate::graph::{Lazy, Node, Planner};
use crate::layout::{AxisSet, Layout};
use crate::op::{self, Op, Reducer};
use crate::prelude::*;
use crate::{Element, ErrorKind};

const ARCHITECTURES: [u32; 3] = [75, 90, 120];
const H100: Card = Card { architecture: 90, multiprocessors: 132, l2_bytes: 50 << 20 };

/// An array of any size that is only ever planned with, and so needs no memory.
fn unread(dtype: DType, shape: &[usize]) -> Lazy {
    let device = Device::cpu();
    Node::data(&device, dtype, device.allocate(1).unwrap(), Layout::contiguous(shape)).into()
}

fn array<T: Element>(shape: &[usize]) -> Expr<T> {
    Expr::new("array", unread(T::DTYPE, shape))
}

/// The strategy and source of each kernel that evaluating the expressions together takes.
fn kernels(roots: &[Lazy]) -> Vec<(Strategy, String)> {
    let mut planner = Planner::default();
    for root in roots {
        planner.result(root.node().unwrap());
    }
    let steps = planner.finish().steps.into_iter().flat_map(|mut planned| {
        let first = super::prepare(&mut planned.step, &H100);
        let sources = std::iter::successors(Some(&first), |recipe| recipe.next.as_deref()).map(|recipe| {
            let mut arguments = Arguments::default();
            recipe.write_arguments(Context::default(), &mut arguments);
            let source = Source { variant: &recipe.variant, argument_bytes: arguments.bytes().len() };
            (recipe.variant.strategy, source.to_string())
        });
        sources.collect::<Vec<_>>()
    });
    steps.collect()
}

fn compile(kernels: &[(Strategy, String)], architectures: &[u32]) {
    static NVRTC: LazyLock<Nvrtc> = LazyLock::new(|| Nvrtc::find(&Nvrtc::folders(), 13, 120).unwrap());
    kernels.par_iter().for_each(|(_, source)| {
        for &architecture in architectures {
            assert!(NVRTC.compile(source, architecture).unwrap().starts_with(b"\x7fELF"));
        }
    });
}

/// Expressions that between them reach each strategy for maps, reductions and labels, each of its modes, and every
/// kind of access.
fn samples() -> Vec<Lazy> {
    let (x, odd) = (array::<f32>(&[4096, 4096]), array::<u8>(&[4099, 4099]));
    let (points, picks) = (array::<f32>(&[70_000, 784]), array::<i32>(&[70_000, 500]));
    let (keys, values) = (unread(DType::I64, &[1 << 20]), unread(DType::F64, &[1 << 20]));
    let centres =
        |n| ndimage::measure(&x, &Regions::up_to(array::<i32>(&[4096, 4096]), n)).center_of_mass().lazy;
    vec![
        (&x + x.flip(1) * 2.0).lazy,
        (odd.slice(s![.., 1..]) + odd.slice(s![..;-1, ..0;-1]) + array::<u8>(&[4099, 1])).lazy,
        (array::<f16>(&[1 << 20, 3]) - array::<f16>(&[3])).lazy,
        array::<f32>(&[80_000, 80_000]).nan_to_num().lazy,
        (&x + x.t()).lazy,
        (odd.t() + 1).lazy,
        odd.take(array::<i64>(&[100]), 0).lazy,
        (array::<f16>(&[3, 100_001]).t() * 2.0).lazy,
        x.take(array::<i64>(&[100]), 1).take(array::<u8>(&[7]), 0).lazy,
        array::<f32>(&[1 << 20, 3]).norm(1).lazy,
        array::<bf16>(&[2, 1 << 20]).nanargmax(0).lazy,
        array::<f32>(&[80_000, 80_000]).nansum(..).lazy,
        array::<Complex32>(&[400, 32, 28, 28]).max(..).lazy,
        odd.sum(1).lazy,
        array::<f64>(&[1 << 20, 9]).norm(1).lazy,
        x.t().argmin(..).lazy,
        (points.take(&picks, 0) - points.expand_dims(1)).square().sum(-1).sqrt().lazy,
        x.nanvar(0, 1).lazy,
        array::<Complex64>(&[1 << 20, 3]).prod(0).lazy,
        array::<i16>(&[1 << 20, 3]).min(0).lazy,
        values.segment(Reducer::Sum, &keys, 1000),
        keys.segment(Reducer::Max, &keys, 1000) + keys.segment(Reducer::Sum, &keys, 1000),
        values.segment(Reducer::Min, &keys, 1 << 32) / keys.count_keys(1 << 32).cast(DType::F64),
        x.greater(0.5).lazy.components(false).cast(DType::I32),
        unread(DType::Bool, &[256, 256, 255]).components(true).cast(DType::I32),
        unread(DType::U8, &[1 << 32]).components(false).cast(DType::I32),
        centres(1000),
        centres(100_000),
        x.histogram(256, (-4.0, 4.0)).lazy,
        odd.bincount(256).lazy,
    ]
}

fn distances<T: crate::Widen>(m: usize, n: usize, d: usize, metric: Metric) -> Expr<T::Wide> {
    cdist(array::<T>(&[m, d]), array::<T>(&[n, d]), metric)
}

#[path = "../../tests/suite/cdist_shapes.rs"]
mod shapes;

#[test]
fn the_suite_reaches_every_pairwise_strategy() {
    use {Metric::*, Strategy::*, shapes::*};
    let routes = [
        (FEW, Euclidean, PairwiseFew, "SLAB = 16"),
        (FEW_LONG, Euclidean, PairwiseFew, "SLAB = 48"),
        (FEW_TURNED, Euclidean, PairwiseFew, "TURNS = 1"),
        (FEW_NARROW, Euclidean, PairwiseFew, " COLUMNS = 5"),
        (FEW_TALL, Cityblock, PairwiseFew, "TILE_ROWS = 64"),
        (GENERAL, Euclidean, PairwiseGeneral, "SPLITS = 1"),
        (DIRECT, Cityblock, PairwiseDirect, "TILE_ROWS = 128"),
        (DIRECT_LOW, Euclidean, PairwiseDirect, "TILE_ROWS = 48"),
        (DIRECT_TURNED, Euclidean, PairwiseDirect, "TURNS = 1"),
        (TENSOR, Euclidean, PairwiseProduct, "ALIGNED = 0"),
        (TENSOR_ALIGNED, SqEuclidean, PairwiseProduct, "ALIGNED = 1"),
        (TENSOR_LONG, Euclidean, PairwiseProduct, ""),
    ];
    let folded = [
        (FOLDED_GENERAL, Cityblock, PairwiseGeneral, "FOLDS_AGAIN"),
        (FOLDED_DIRECT, Chebyshev, PairwiseDirect, "FOLDS_AGAIN"),
        (FOLDED_TENSOR, Euclidean, PairwiseProduct, "FOLDS_AGAIN"),
        (FOLDED_TENSOR_TALL, SqEuclidean, PairwiseProduct, "FOLDS_AGAIN"),
    ];
    for ([m, n, d], metric, strategy, text) in routes.into_iter().chain(folded) {
        let matrix = distances::<f32>(m, n, d, metric);
        let (found, source) = &kernels(&[if text == "FOLDS_AGAIN" { matrix.min(0) } else { matrix }.lazy])[0];
        assert_eq!((*found, source.contains(text)), (strategy, true), "{m} x {n} x {d}, with {text}");
    }
}

/// Between one tile and the next, `few.cuh` waits for its warps only if the sink folds.
#[test]
fn a_block_stores_one_tile_of_pairs() {
    for (m, n) in [(65, 40_000), (127, 40_000), (2003, 2029), (4096, 4096), (40_000, 37)] {
        for d in [3, 16, 24, 40, 139] {
            let r = distances::<f32>(m, n, d, Metric::Cityblock);
            let matern = (&r + r.square() / 3.0 + 1.0) * (-&r).exp();
            for result in [matern.sin().cos().tan().erf().asin().cbrt(), matern, r] {
                let (strategy, source) = &kernels(&[result.lazy])[0];
                assert!(source.contains("LONG_SPANS = 0"), "{strategy:?} on {m} x {n} x {d}");
            }
        }
    }
}

/// Each pairwise strategy with each sink.
fn pairwise_samples() -> Vec<Lazy> {
    use Metric::*;
    vec![
        distances::<f32>(10_000, 30_000, 9, Euclidean).lazy,
        distances::<f32>(8192, 8192, 128, Euclidean).lazy,
        distances::<f64>(8192, 8191, 64, Euclidean).lazy,
        distances::<f32>(4096, 4096, 128, Cityblock).lazy,
        distances::<f32>(1 << 20, 1024, 16, SqEuclidean).argmin(1).lazy,
        distances::<f32>(1 << 20, 1024, 3, Euclidean).argmin(0).lazy,
        distances::<f16>(8192, 8192, 128, Euclidean).nanmin(0).lazy,
        distances::<f32>(70_000, 70_000, 128, SqEuclidean).lazy,
        distances::<f64>(4096, 4096, 128, Chebyshev).var(0, 0).lazy,
        (distances::<f32>(4096, 4096, 40, BrayCurtis) * -2.0).exp().sum(1).lazy,
        distances::<f32>(1 << 20, 7, 19, Euclidean).lazy,
        distances::<f32>(1 << 20, 45, 131, Euclidean).lazy,
        distances::<f32>(64, 4096, 4096, Cityblock).lazy,
        distances::<f32>(1 << 20, 129, 17, Euclidean).lazy,
        distances::<f32>(1, 1 << 20, 65, Euclidean).lazy,
        distances::<f32>(1 << 20, 8, 64, Euclidean).argmin(1).lazy,
        cdist(array::<f64>(&[3, 500, 40]), array::<f64>(&[3, 500, 40]), Canberra).lazy,
        distances::<f32>(4096, 4096, 9, Minkowski(3.0)).lazy,
        distances::<f64>(4096, 4096, 40, Minkowski(20.0)).min(1).lazy,
    ]
}

#[test]
#[ignore = "needs NVRTC 13"]
fn tensor_cores_compile_for_sm_80() {
    let kernels = pairwise_samples().into_iter().flat_map(|sample| kernels(&[sample]));
    let products: Vec<_> = kernels.filter(|kernel| kernel.0 == Strategy::PairwiseProduct).collect();
    assert_eq!(products.len(), 5);
    compile(&products, &[80]);
}

/// Each strategy for scans, sorts and selections.
fn ordered_samples() -> Vec<Lazy> {
    let (long, rows) = (array::<f32>(&[1 << 26]), array::<f32>(&[65_536, 1024]));
    vec![
        long.cumsum(0).lazy,
        rows.cumsum(1).lazy,
        array::<f32>(&[8192, 8192]).cumsum(0).lazy,
        long.lazy.compact(&long.greater(0.0).lazy, 1 << 25),
        long.sort(0).lazy,
        long.argsort(0).lazy,
        rows.sort(1).lazy,
        rows.argsort(1).lazy,
        long.median(..).lazy,
        array::<f32>(&[31, 2048, 1024]).nanmedian(0).lazy,
        array::<bool>(&[1 << 33]).cumsum(0).lazy,
        array::<Complex64>(&[1 << 20, 3]).nancumprod(0).lazy,
        array::<Complex64>(&[999, 1001]).sort(0).lazy,
        array::<f64>(&[1 << 33]).argsort(0).lazy,
        array::<i16>(&[100, 100_000]).topk(10, 1).1.lazy,
        array::<f64>(&[1 << 33]).quantile(0.1, ..).lazy,
    ]
}

fn kernels_of_every_family() -> Vec<(Strategy, String)> {
    let all = samples().into_iter().chain(ordered_samples()).chain(pairwise_samples());
    all.flat_map(|sample| kernels(&[sample])).collect()
}

#[test]
fn the_samples_reach_every_kernel() {
    let sources = kernels_of_every_family();
    let files: Vec<_> = HEADERS.iter().filter(|(_, text)| text.contains("\nKERNEL(")).collect();
    for (name, _) in &files {
        assert!(sources.iter().any(|(_, source)| source.contains(name)), "no sample runs {name}");
    }
    assert_eq!(sources.iter().map(|kernel| kernel.0).collect::<HashSet<_>>().len(), files.len());
}

#[test]
#[ignore = "needs NVRTC 13"]
fn every_kernel_family_compiles() {
    let (tensor, portable): (Vec<_>, Vec<_>) =
        kernels_of_every_family().into_iter().partition(|kernel| kernel.0 == Strategy::PairwiseProduct);
    compile(&portable, &ARCHITECTURES);
    compile(&tensor, &ARCHITECTURES[1..]);
}

#[test]
#[ignore = "needs NVRTC 13"]
fn every_op_cast_and_reducer_compiles() {
    let mut ops: Vec<&'static Op> = Vec::new();
    macro_rules! collect {
        ($($(#[$doc:meta])* $OP:ident = $vis:vis fn $name:ident $parameters:tt -> $output:ident where $bound:ident, cost $cost:literal $arms:tt)*) => {
            ops.extend([$(&op::$OP),*]);
        };
    }
    op::tables!(collect);
    use Reducer::*;
    let of_type = |dtype: DType| {
        let x = unread(dtype, &[1000]);
        let applied = ops
            .iter()
            .filter(|op| (op.arm)(dtype).is_some())
            .map(|op| Lazy::apply(op, &[&x; 3][..op.parameters.len()]));
        let reducers: &[_] = match dtype {
            DType::F32 | DType::F64 => &[Sum, Product, Min, Max, ArgMin, ArgMax, Deviance, Norm],
            // These are widened before they are folded.
            DType::F16 | DType::Bf16 => &[],
            _ => &[Sum, Product, Min, Max, ArgMin, ArgMax],
        };
        let reduced = reducers.iter().map(|&reducer| x.reduce(reducer, AxisSet::from_iter([0]), false, None));
        kernels(&applied.chain(DType::ALL.map(|to| x.cast(to))).chain(reduced).collect::<Vec<_>>())
    };
    // Only conversions and extrema differ by architecture, and the oldest has the code that the others skip.
    compile(&DType::ALL.into_iter().flat_map(of_type).collect::<Vec<_>>(), &[75]);
}

#[test]
fn sizes_and_scalars_are_not_in_the_source() {
    let sources = |n: usize, scale: f32| {
        let x = array::<f32>(&[n]);
        kernels(&[((&x - x.mean(..)) * scale).lazy])
    };
    assert_eq!(sources(100_000, 2.0), sources(76_543_211, -0.5));
}

#[test]
fn a_missing_nvrtc_is_an_error_that_says_how_to_get_one() {
    let empty = tempfile::tempdir().unwrap();
    let error = Nvrtc::find(&[empty.path().into()], 12, 90).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Installation);
    for part in [
        "no NVRTC",
        &*empty.path().to_string_lossy(),
        "pip install nvidia-cuda-nvrtc-cu12",
        "CUARRAY_NVRTC_DIR",
    ] {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
#[ignore = "needs NVRTC 13"]
fn an_unfit_nvrtc_is_named() {
    let reason = |driver, architecture| {
        Nvrtc::find(&Nvrtc::folders(), driver, architecture).err().unwrap().to_string()
    };
    assert!(reason(12, 999).contains("is newer than the driver"));
    assert!(reason(13, 999).contains("cannot compile for sm_999"));
}

#[test]
#[ignore = "needs NVRTC 13"]
fn random_numbers_and_custom_functions_compile() {
    let (mut rng, x) = (Device::cpu().rng(0), unread(DType::U64, &[1 << 20]));
    let roots = [
        rng.fractions(DType::F32, 1 << 28),
        rng.normal_pairs(DType::F32, 1 << 27),
        rng.normal_pairs(DType::F64, 1 << 27),
        Lazy::apply(&op::MULTIPLY_HIGH, &[&x, &x]),
        Lazy::apply(op::custom(2, "T a = x; // comment\nreturn a + y; // comment"), &[&x, &x]),
    ];
    for root in roots {
        compile(&kernels(&[root]), &ARCHITECTURES);
    }
}
