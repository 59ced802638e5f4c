//! The Hexagon and HVX back end of looplift.
