//! The values that specialization constants can be given.

/// The value of a specialization constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpecValue {
    /// For a Boolean constant.
    Bool(bool),
    /// For an integer constant whose type can hold it.
    Int(i128),
    /// For a float constant of 32 or 64 bits. It is rounded to that width.
    Float(f64),
    /// For a constant of any type: its bits, as `VkSpecializationInfo` holds them.
    Bits(u64),
}

macro_rules! spec_values {
    ($($variant:ident: $($type:ty)*;)*) => {$($(
        impl From<$type> for SpecValue {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

spec_values! {
    Bool: bool;
    Int: i8 u8 i16 u16 i32 u32 i64 u64;
    Float: f32 f64;
}
