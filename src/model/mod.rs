//! The values that the loop is made of, and the rules between them. Nothing here does any I/O.

pub mod crew;
pub mod criteria;
pub mod evidence;
pub mod identity;
pub mod judgement;
pub mod kinds;
pub mod quota;
pub mod record;
pub mod secret_values;
pub mod session;
pub mod settings;
pub mod spending;
pub mod stop;
pub mod work;

/// Where a task is worked on: 0 is the person's checkout, and the others are our worktrees.
pub type Slot = u32;

pub const CHECKOUT: Slot = 0;

/// Those of `workboard look` and `ralphloop grade`. No worker gets these.
pub const LOOKING: Slot = 9998;
pub const GRADING: Slot = 9999;
