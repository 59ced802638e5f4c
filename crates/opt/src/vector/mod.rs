//! The vectorizer.
