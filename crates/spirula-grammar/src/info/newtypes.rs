//! The macros with which the generated code declares its newtypes and their constants.

macro_rules! constants {
    ($type:ty; $($name:ident = $value:literal,)*) => {
        impl $type {
            $(pub const $name: Self = Self($value);)*
        }
    };
}

macro_rules! newtype {
    ($doc:expr, $type:ident, $fmt:expr; $($body:tt)*) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $type(pub u32);

        constants! { $type; $($body)* }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $fmt.fmt_value(self.0, f)
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

macro_rules! ext_numbers {
    ($type:ident, $set:ident; $($body:tt)*) => {
        newtype! {
            concat!("The number of an instruction of [`ExtSet::", stringify!($set), "`]."),
            $type, ExtSet::$set; $($body)*
        }

        impl $type {
            /// The grammar's entry, if it has one.
            pub fn info(self) -> Option<&'static crate::InstInfo> {
                ExtSet::$set.instruction(self.0)
            }

            /// The instruction's name, if the grammar has it.
            pub fn name(self) -> Option<&'static str> {
                self.info().map(|info| info.name())
            }
        }
    };
}

macro_rules! value_enum {
    ($type:ident; $($body:tt)*) => {
        newtype! {
            concat!("A value of an operand of kind `", stringify!($type), "`."),
            $type, OperandKind::$type; $($body)*
        }

        impl $type {
            /// The kind of operand that holds such a value.
            pub const KIND: OperandKind = OperandKind::$type;

            /// The grammar's entry for exactly this value, if it has one.
            pub fn info(self) -> Option<&'static crate::Enumerant> {
                Self::KIND.enumerant(self.0)
            }

            /// The name of exactly this value, if the grammar has one.
            pub fn name(self) -> Option<&'static str> {
                self.info().map(|info| info.name())
            }

            /// The value with this name or alias.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::KIND.enumerant_named(name).map(|info| Self(info.value()))
            }
        }
    };
}

macro_rules! bit_enum {
    ($type:ident; $($body:tt)*) => {
        value_enum! { $type; $($body)* }

        impl $type {
            /// Whether every bit of `other` is set.
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            /// Whether any bit of `other` is set.
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            /// These bits less those of `other`.
            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }

            /// Each set bit, lowest first: the order of their parameters.
            pub fn bits(self) -> impl Iterator<Item = Self> {
                crate::info::bits(self.0).map(Self)
            }
        }

        impl std::ops::BitOr for $type {
            type Output = Self;
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl std::ops::BitOrAssign for $type {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }

        impl std::ops::BitAnd for $type {
            type Output = Self;
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }
    };
}

pub(crate) use {bit_enum, constants, ext_numbers, newtype, value_enum};
