//! Comparing handles by the node that they lead to.

/// Implements `PartialEq`, `Eq` and `Hash` for a type whose `$handle` field is a handle to its node.
macro_rules! impl_identity {
    ($type:ident<$($parameter:ident),+>, $handle:tt) => {
        /// Two handles are equal if they lead to the same node, as clones do. Their values play no part.
        impl<$($parameter),+> PartialEq for $type<$($parameter),+> {
            fn eq(&self, other: &Self) -> bool {
                self.$handle.as_any().key() == other.$handle.as_any().key()
            }
        }

        impl<$($parameter),+> Eq for $type<$($parameter),+> {}

        impl<$($parameter),+> std::hash::Hash for $type<$($parameter),+> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::hash::Hash::hash(&self.$handle.as_any().key(), state);
            }
        }
    };
}
pub(crate) use impl_identity;
