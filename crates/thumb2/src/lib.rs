//! The Thumb-2 and MVE back end of looplift.
