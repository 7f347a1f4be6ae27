//! NumPy's order: by real part, then imaginary.

use super::{Lazy, Parts};

impl Parts {
    pub(super) fn isnan(&self) -> Lazy {
        self.re.isnan() | self.im.isnan()
    }

    /// `tie` compares the imaginary parts where the real parts are equal. A NaN anywhere gives `false`.
    pub(super) fn precedes(&self, other: &Self, tie: fn(&Lazy, &Lazy) -> Lazy) -> Lazy {
        let ordered = (self.im.isnan() | other.im.isnan()).bitwise_invert();
        (self.re.less(&other.re) & ordered) | (self.re.equal(&other.re) & tie(&self.im, &other.im))
    }
}
