//! Printing, in the format of NumPy's `str`.

mod numbers;

use std::fmt;

use super::{Array, Expr};
use crate::dtype::{Element, Scalar};
use crate::error::Result;
use crate::graph::{self, Lazy};
use crate::layout::MAX_RANK;

/// An array with more elements than this is summarised.
const THRESHOLD: usize = 1000;

/// How many entries a summary keeps at each end of an axis.
const EDGE: usize = 3;

/// A summary that would show more elements keeps one entry at each end. That leaves no more than this of any shape.
const MOST_SHOWN: usize = 1 << MAX_RANK;

const LINE_WIDTH: usize = 75;

/// As NumPy prints. Of more than 1,000 elements, only those at the edges are fetched and shown. Elementwise work is
/// done only for those; reductions and joins run in full. Where three at each edge would make more than 65,536, as
/// only seven axes or more can, one is shown.
///
/// A precision, as in `{:.3}`, limits the digits after the point; the default is 8. If the evaluation fails, its
/// error is printed instead.
///
/// ```
/// # use cuarray::prelude::*;
/// let x = Device::cpu().arange(0.0, 1000.0, 0.5)?;
/// assert_eq!((&x + 1000.0).to_string(), "[1000.  1000.5 1001.  ... 1998.5 1999.  1999.5]");
/// # Ok::<(), cuarray::Error>(())
/// ```
impl<T: Element> fmt::Display for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.render(f.precision()) {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// As for [`Expr`].
impl<T: Element> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Element> Expr<T> {
    fn render(&self, precision: Option<usize>) -> Result<String> {
        let (shape, size) = (self.shape()?, self.size()?);
        let edge =
            if shape.iter().map(|&n| n.min(2 * EDGE)).product::<usize>() > MOST_SHOWN { 1 } else { EDGE };
        let elides = |n| size > THRESHOLD && n > 2 * edge;
        let axes = Vec::from_iter(
            shape.iter().map(|&n| Axis { shown: if elides(n) { 2 * edge } else { n }, elided: elides(n) }),
        );
        // A take's indices count from the end, so rolling `-edge..edge` gives the first and then the last few.
        let around_zero = Lazy::iota(self.device()?, 2 * edge) - Lazy::scalar(Scalar::new(edge as i64));
        let edges = around_zero.roll(edge as i128, 0);
        let elided = (0..axes.len()).filter(|&axis| axes[axis].elided);
        let shown = elided.fold(self.lazy.clone(), |shown, axis| shown.take(&edges, axis as isize, None));
        let values: Vec<_> = graph::fetch::<T>(&shown)?.into_iter().map(Scalar::new).collect();
        Ok(match values[..] {
            [] => "[]".into(),
            [value] if axes.is_empty() => numbers::alone(value, precision),
            _ => block(&numbers::aligned(&values, precision), &axes, 1),
        })
    }
}

struct Axis {
    shown: usize,
    elided: bool,
}

/// Brackets the row-major `words` of some trailing axes, inside `depth` brackets in all.
fn block(words: &[String], axes: &[Axis], depth: usize) -> String {
    let Some((axis, inner)) = axes.split_first() else { return words[0].clone() };
    let mut entries: Vec<_> =
        words.chunks(words.len() / axis.shown).map(|part| block(part, inner, depth + 1)).collect();
    if axis.elided {
        entries.insert(axis.shown / 2, "...".into());
    }
    let lines = if inner.is_empty() { wrap(&entries, LINE_WIDTH - 2 * depth) } else { entries };
    format!("[{}]", lines.join(&("\n".repeat(inner.len().max(1)) + &" ".repeat(depth))))
}

/// Joins words with spaces into lines of at most `width`, but for a word that is longer by itself.
fn wrap(words: &[String], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= width => line.extend([" ", word]),
            full => {
                full.into_iter().for_each(|line| line.truncate(line.trim_end().len()));
                lines.push(word.clone());
            }
        }
    }
    lines
}
