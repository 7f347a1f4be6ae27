//! The one error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// `Result` with [`Error`] as its default error.
///
/// ```
/// # use cuarray::prelude::*;
/// fn peak(x: &Expr<f32>) -> Result<f32> {
///     x.max(..).item()
/// }
/// let x = Device::cpu().zeros([0])?;
/// assert!(peak(&x).is_err());
/// # Ok::<(), cuarray::Error>(())
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that react to an [`Error`].
///
/// ```
/// # use cuarray::{ErrorKind, prelude::*};
/// let x = Device::cpu().zeros::<f32>([3])?;
/// let kind = |mistake: Expr<f32>| mistake.eval().unwrap_err().kind();
/// assert_eq!(kind(x.reshape([2])), ErrorKind::Shape);
/// assert_eq!(kind(x.sum(1)), ErrorKind::Axis);
/// assert_eq!(kind(x.take([3], 0)), ErrorKind::Index);
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit each other or the operation, or that are too large.
    Shape,
    /// An axis that the array lacks, or one named twice.
    Axis,
    /// An index out of range.
    Index,
    /// An argument or data for which the operation has no result.
    Value,
    /// Operands on different devices, or a device that does not exist.
    Device,
    /// The device, or its memory limit, has no room for an allocation.
    OutOfMemory,
    /// A file that cannot be read or written, or does not hold what was asked for.
    File,
    /// The NVIDIA driver, NVRTC or cuBLAS is missing or unfit.
    Installation,
    /// The NVIDIA driver or NVRTC reported a failure.
    Cuda,
}

/// A failure, with the operation, the values and the line of the call that caused it.
///
/// ```
/// use cuarray::{ErrorKind, prelude::*};
///
/// let device = Device::cpu();
/// let (a, b) = (device.zeros::<f32>([2, 3])?, device.zeros([4])?);
/// let error = (a + b).eval().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert!(error.to_string().starts_with("add: shapes [2, 3] and [4] do not broadcast"));
/// # Ok::<(), cuarray::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    site: Option<Site>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Arc::new(Details { kind, message, site: None }))
    }

    /// The class of this error.
    ///
    /// ```
    /// # use cuarray::{ErrorKind, prelude::*};
    /// assert_eq!(Device::cpu().arange(0, 5, 0).unwrap_err().kind(), ErrorKind::Value);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Blames `site`, unless an earlier call already has the blame.
    #[cold]
    pub(crate) fn at(mut self, site: Site) -> Self {
        if self.0.site.is_none() {
            Arc::make_mut(&mut self.0).site = Some(site);
        }
        self
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.site {
            Some(Site { op, location }) => write!(f, "{op}: {} (at {location})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

// `main` and `unwrap` print with `Debug`, and their readers want the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A call of the public API in the user's code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    op: &'static str,
    location: &'static Location<'static>,
}

// By address, which is quick, and differs wherever the text does.
impl std::hash::Hash for Site {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.op, state);
        std::ptr::hash(self.location, state);
    }
}

impl Site {
    #[track_caller]
    pub fn here(op: &'static str) -> Self {
        Self { op, location: Location::caller() }
    }

    /// Runs `work`, and blames this call for its failure.
    #[inline]
    pub fn blame<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| error.at(self))
    }
}

/// `error!(Shape, "...{x}")` makes an [`Error`] of that kind.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
