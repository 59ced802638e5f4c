//! A reader of textual LLVM IR for looplift.
