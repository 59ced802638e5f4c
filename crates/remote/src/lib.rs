//! Runs code from looplift in another process or on another processor.
