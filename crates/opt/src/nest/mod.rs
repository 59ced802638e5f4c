//! Loop nests: one model, and the plans that distribution, polyhedral scheduling and vectorization edit.
